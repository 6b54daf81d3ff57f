package import FoundationEssentials
package import HardwareKeys
import HardwareKeysEncoding

/// Answers the requests of the SSH agent protocol with a directory's signing keys. It can list and sign, nothing else.
package struct SSHAgent: Sendable {
    package enum Request: Equatable {
        case list
        case sign(key: Data, message: Data)
        case unsupported

        package init(parsing message: Data) throws {
            var reader = ByteReader(message)
            switch try reader.integer(UInt8.self) {
            case 11: self = .list
            case 13:
                self = .sign(
                    key: try reader.bytes(prefixedBy: UInt32.self), message: try reader.bytes(prefixedBy: UInt32.self))
                _ = try reader.integer(UInt32.self)  // The flags concern RSA.
            default: self = .unsupported
            }
        }
    }

    private static let failure = Data([5])
    private static let identitiesAnswer = Data([12])
    private static let signResponse = Data([14])

    /// Says for each key why it cannot work now, or nil. It must ask nobody.
    package typealias ObstacleSearch = @Sendable ([HardwareKey]) async throws -> [(any Error)?]

    private let catalog: IdentityCatalog
    private let approvalEndings: [Data]
    let log: @Sendable (String) -> Void

    /// - Parameters:
    ///   - names: The keys to serve; all when empty.
    ///   - approvalEndings: How the messages end that approve something for a key store. These are never signed.
    package init(
        keys: KeyDirectory, only names: [String] = [], refusing approvalEndings: [Data],
        findObstacles: @escaping ObstacleSearch, log: @escaping @Sendable (String) -> Void
    ) {
        catalog = IdentityCatalog(keys, only: names, findObstacles: findObstacles, log: log)
        self.approvalEndings = approvalEndings
        self.log = log
    }

    /// Logs now what the first client would otherwise run into.
    func reviewKeys() async {
        do { _ = try await catalog.identities() } catch { log("\(error)") }
    }

    /// The protocol's failure has no room for a reason, so that goes to the log.
    package func respond(to message: Data) async -> Data {
        do {
            switch try Request(parsing: message) {
            case .list:
                let identities = try await catalog.identities()
                var answer = Self.identitiesAnswer + Data(bigEndian: UInt32(clamping: identities.count))
                for (blob, name) in identities { answer += try Self.strings(blob, name.escaped.utf8Data) }
                return answer
            case .sign(let blob, let message):
                // Any host that the agent is forwarded to can ask, and a boot approval could never be taken back.
                let isApproval = approvalEndings.contains { message.suffix($0.count) == $0 }
                guard !isApproval else {
                    throw HardwareKeyError(
                        .usageNotPermitted, "A client asked for an approval to be signed, which the agent never does.")
                }
                guard let publicKey = try unlessMalformed({ try P256PublicKey(sshBlob: blob) }),
                    let key = try await catalog.signer(for: publicKey)
                else { return Self.failure }
                let signature = try await key.authenticated(by: key.authentication, reason: "sign for SSH").signature(
                    for: message)
                // An mpint has the contents of a DER INTEGER.
                let numbers = try Self.strings(DER(unsigned: signature.r).contents, DER(unsigned: signature.s).contents)
                return Self.signResponse
                    + (try Self.strings(try Self.strings(P256PublicKey.sshKeyType.utf8Data, numbers)))
            case .unsupported: return Self.failure
            }
        } catch is CancellationError {
            return Self.failure
        } catch {
            log("\(error)")
            return Self.failure
        }
    }

    private static func strings(_ fields: Data...) throws -> Data {
        try fields.reduce(Data()) { try $0 + $1.prefixed(by: UInt32.self) }
    }
}
