package import FoundationEssentials
package import HardwareKeys
import HardwareKeysEncoding

/// What a program asks of the presence service. It is framed and answered like a request to a session.
package enum PresenceRequest {
    /// Answered with the service's point, and the caller's user id.
    case enroll
    /// Succeeds if the caller could be asked, and for this key if one is given.
    case check(UserPresence?)
    /// Answered with a signature over the challenge, once the user has authenticated.
    case confirm(UserPresence, challenge: Data, reason: String)

    private static let version: UInt8 = 1
    private static let longestReason = 300

    func encoded() throws -> Data {
        switch self {
        case .enroll: Data([Self.version, 0])
        case .check(let presence): [Self.version, 1] + (presence?.encoded ?? Data())
        case .confirm(let presence, let challenge, let reason):
            try [Self.version, 2] + presence.encoded.prefixed(by: UInt16.self) + challenge.prefixed(by: UInt8.self)
                + Self.shortened(reason).utf8
        }
    }

    package init(parsing data: Data) throws {
        self = try ByteReader.parse(data) { reader in
            switch (try reader.integer(UInt8.self), try reader.integer(UInt8.self)) {
            case (Self.version, 0): return .enroll
            case (Self.version, 1):
                let rest = reader.rest()
                return .check(rest.isEmpty ? nil : try UserPresence(parsing: rest))
            case (Self.version, 2):
                return .confirm(
                    try UserPresence(parsing: reader.bytes(prefixedBy: UInt16.self)),
                    challenge: try reader.bytes(prefixedBy: UInt8.self),
                    reason: Self.shortened(String(decoding: reader.rest(), as: UTF8.self)))
            default: throw HardwareKeyError(.newerVersion, "The presence service is of an older release. Restart it.")
            }
        }
    }

    private static func shortened(_ reason: String) -> String {
        let scalars = reason.unicodeScalars
        return scalars.count <= longestReason ? reason : String(scalars.prefix(longestReason - 1)) + "…"
    }
}
