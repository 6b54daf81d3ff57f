import Foundation
import HardwareKeys
import HardwareKeysSealedStorage
import HardwareKeysTesting
import Testing

/// The thread sanitizer cannot see a `Mutex` hand over, and would report the racing tasks below.
private final class Guarded<Value>: @unchecked Sendable {
    private let lock = NSLock()
    private var value: Value

    init(_ value: Value) { self.value = value }

    func withLock<Result>(_ body: (inout Value) -> Result) -> Result { lock.withLock { body(&value) } }
}

/// A store that keeps something for each key, as a token does.
private final class SlotStore: HardwareKeyStore {
    let inner = SoftwareKeyStore()
    let slots = Guarded<Set<Data>>([])
    let refusal = Guarded<HardwareKeyError.Code?>(nil)
    /// No key is made until this many are being made.
    let racers = Guarded(0)
    let supportedConditions: AccessConditions = [.pin, .bootState, .approver]

    var slotCount: Int { slots.withLock { $0.count } }

    func checkAvailability() {}
    func attributes(ofWrappedKey key: Data) throws -> KeyAttributes { try inner.attributes(ofWrappedKey: key) }
    func sign(_ request: SigningRequest) async throws -> P256Signature { try await inner.sign(request) }
    func agree(_ request: AgreementRequest) async throws -> SecretBytes { try await inner.agree(request) }
    func randomBytes(count: Int) throws -> Data { try inner.randomBytes(count: count) }

    func createKey(_ request: KeyCreationRequest) async throws -> Data {
        racers.withLock { $0 -= 1 }
        while racers.withLock({ $0 > 0 }) { await Task.yield() }
        let key = try inner.createKey(request)
        slots.withLock { _ = $0.insert(key) }
        return key
    }

    func deleteKey(_ request: KeyDeletionRequest) throws {
        if let code = refusal.withLock({ $0 }) { throw HardwareKeyError(code, "The token refuses.") }
        slots.withLock { _ = $0.remove(request.wrappedKey) }
    }
}

struct BackendAuthorTests {
    @Test func everyRequestCanBeBuilt() async throws {
        let (store, pin, digest) = (SoftwareKeyStore(), try PIN("1"), Data(repeating: 7, count: 32))
        let wrapped = try store.createKey(KeyCreationRequest(options: KeyOptions(accessControl: .pin), pin: pin))
        let key = try HardwareKey(dataRepresentation: wrapped, in: store, authentication: .init(pin: pin))

        let signature = try await store.sign(
            SigningRequest(wrappedKey: wrapped, digest: digest, authorization: Authorization(for: key)))
        #expect(key.publicKey.isValidSignature(signature, forDigest: digest))
        let peer = try await HardwareKey(in: store)
        let secret = try await store.agree(
            AgreementRequest(wrappedKey: wrapped, peer: peer.publicKey, authorization: Authorization(for: key)))
        #expect(try await secret == peer.sharedSecret(with: key.publicKey))
        let changed = try await store.perform(
            .changePIN,
            PINChangeRequest(wrappedKey: wrapped, newPIN: { try PIN("2") }, authorization: Authorization(for: key)))
        let refusal = await #expect(throws: HardwareKeyError.self) {
            try await store.sign(
                SigningRequest(wrappedKey: changed, digest: digest, authorization: Authorization(for: key)))
        }
        #expect(refusal?.code == .wrongPIN)
        try await store.deleteKey(KeyDeletionRequest(wrappedKey: wrapped))
    }

    @Test func aStoreThatSaysNothingOfUsabilityIsCheckedByTrying() async throws {
        let (store, wrong) = (SlotStore(), AuthenticationContext(pin: try PIN("wrong")))
        let approver = try await HardwareKey(in: store).publicKey
        let bound = AccessControl(requiresPIN: true, bootState: try await store.inner.bootState(of: [7]))
        var keys = [try await HardwareKey(in: store, usage: .agreement)]
        for access in [.unrestricted, AccessControl(approver: approver), bound] {
            keys.append(try await HardwareKey(in: store, accessControl: access, authentication: .init(pin: PIN("1"))))
        }
        for key in keys {
            for _ in 0..<4 { try await key.authenticated(by: wrong).checkUsable() }
            let elsewhere = try HardwareKey(dataRepresentation: key.dataRepresentation, in: SlotStore())
            let refusal = await #expect(throws: HardwareKeyError.self) { try await elsewhere.checkUsable() }
            #expect(refusal?.code == .foreignKey)
        }
        _ = try await keys[3].signature(for: Data())
        try store.inner.measure(Data(), into: 7)
        let refusal = await #expect(throws: HardwareKeyError.self) { try await keys[3].checkUsable() }
        #expect(refusal?.code == .bootStateMismatch)
    }

    @Test func everyCodeIsKnownByItsName() throws {
        let page = URL(filePath: #filePath).deletingLastPathComponent().appending(
            path: "../../docs/reference/errors.md")
        let rows = try String(contentsOf: page, encoding: .utf8).split(separator: "\n").filter { $0.hasPrefix("| `") }
        let documented = rows.flatMap { $0.split(separator: "|")[0].split { !$0.isLetter } }.map(String.init)
        #expect(documented.count > 40)
        #expect(documented.map { HardwareKeyError.Code(named: $0)?.description } == documented)
        #expect(HardwareKeyError.Code(named: "nonesuch") == nil)
    }

    @Test func aStoreLearnsOfEveryKeyThatGoes() async throws {
        try await withFolder { folder in
            let store = SlotStore()
            let keys = KeyDirectory(at: folder, store: store)
            store.racers.withLock { $0 = 8 }
            try await withThrowingTaskGroup { group in
                for _ in 0..<8 { group.addTask { try await keys.key(named: "one", creatingWith: KeyOptions()) } }
                try await group.waitForAll()
            }
            try await HardwareKey(in: store).delete()
            let storage = MemoryVaultStorage()
            _ = try await Vault.create(in: store, storage: storage)
            #expect(try await Vault.delete(in: store, storage: storage) && storage.load() == nil)
            #expect(store.slotCount == 1)

            store.refusal.withLock { $0 = .hardwareUnavailable }
            await #expect(throws: HardwareKeyError.self) { try await keys.deleteKey(named: "one") }
            #expect(try await keys.names() == ["one"])
            store.refusal.withLock { $0 = nil }
            #expect(try await keys.deleteKey(named: "one") && store.slotCount == 0)
        }
    }

    @Test func aKeyThatTheStoreDoesNotKnowCanStillBeDeleted() async throws {
        try await withFolder { folder in
            let store = SlotStore()
            let keys = KeyDirectory(at: folder, store: store)
            try await keys.createKey(named: "foreign")
            try Data("junk".utf8).write(to: folder.appending(path: "damaged.key"))
            store.refusal.withLock { $0 = .foreignKey }
            for name in ["foreign", "damaged"] { #expect(try await keys.deleteKey(named: name)) }
            #expect(try await keys.names().isEmpty)
        }
    }
}
