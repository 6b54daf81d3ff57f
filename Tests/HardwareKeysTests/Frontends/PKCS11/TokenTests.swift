import CHardwareKeysPKCS11
import Foundation
import HardwareKeysCryptoki
import HardwareKeysHome
import HardwareKeysPKCS11
import HardwareKeysTesting
import Testing

struct TokenTests {
    private let scratch: Scratch
    private let store = TestKeyStore()
    private let home: Home
    private let key: HardwareKey

    init() async throws {
        scratch = try Scratch()
        home = try Home(at: scratch["home"], store: store)
        key = try await home.authenticated(by: .pin("right")).keys.createKey(
            named: "k", options: KeyOptions(accessControl: .pin))
        try await home.keys.createKey(named: "not offered")
        store.forgetCalls()
        try await home.addPKCS11Token(forKeyNamed: "k")
    }

    private func open() throws -> (module: PKCS11Module, handle: UInt) {
        let module = try PKCS11Module(keys: home.keys, canDerive: true) { _ in }
        let slots = try module.slotIDs(onlyWithToken: true)
        try #require(try slots.map { try module.token(in: $0).label } == ["k", "hwkey-keys"])
        return (module, try module.openSession(in: slots[0], flags: CKF_SERIAL_SESSION))
    }

    private func privateKeys(in session: Session) throws -> [UInt] {
        try session.beginSearch(for: [(CKA_CLASS, withUnsafeBytes(of: CKO_PRIVATE_KEY) { Data($0) })])
        defer { try? session.endSearch() }
        return try session.nextFound(atMost: 9)
    }

    private func logIn(_ session: Session, _ pin: String) throws {
        try Data(pin.utf8).withUnsafeBytes { try session.logIn(as: CKU_USER, with: $0) }
    }

    @Test func aKeyWithAPINShowsAndSignsOnlyAfterALogin() async throws {
        let (module, handle) = try open()
        let session = try module.session(handle)
        #expect(try privateKeys(in: session).isEmpty)
        try logIn(session, "wrong")

        #expect(store.calls.isEmpty)
        await expectError(.wrongPIN) { try privateKeys(in: session) }
        #expect(throws: ReturnValue(CKR_PIN_INCORRECT)) { try logIn(session, "wrong") }
        #expect(try module.token(in: session.slot.id).flags & CKF_USER_PIN_COUNT_LOW != 0)

        try logIn(session, "right\n")
        let privateKey = try #require(try privateKeys(in: session).first)
        try session.beginSigning(with: CKM_ECDSA_SHA256, parameters: .init(start: nil, count: 0), key: privateKey)
        let signature = try P256Signature(rawRepresentation: message.withUnsafeBytes(session.sign))
        #expect(key.publicKey.isValidSignature(signature, for: message))
        #expect(try session.values(of: [CKA_VALUE], in: privateKey) == [.failure(ReturnValue(CKR_ATTRIBUTE_SENSITIVE))])

        try session.logOut()
        #expect(throws: ReturnValue(CKR_USER_NOT_LOGGED_IN)) {
            try session.beginSigning(with: CKM_ECDSA, parameters: .init(start: nil, count: 0), key: privateKey)
        }
    }

    @Test func withdrawingAKeyEndsItsSessions() async throws {
        let (module, handle) = try open()
        #expect(try await home.pkcs11Tokens().map(\.name) == ["k"])
        try await home.removePKCS11Token(forKeyNamed: "k")
        #expect(throws: ReturnValue(CKR_DEVICE_REMOVED)) { try module.session(handle) }
        #expect(throws: ReturnValue(CKR_SESSION_HANDLE_INVALID)) { try module.session(handle) }
        #expect(try module.slotIDs(onlyWithToken: true).count == 1 && store.calls.isEmpty)
    }

    @Test func anOfferedKeyIsDeletedOnlyOnDemand() async throws {
        await expectError(.invalidInput) { try await home.keys.deleteKey(named: "k") }
        #expect(try await home.keys.key(named: "k") != nil)
        #expect(try await home.keys.deleteKey(named: "k", evenIfOffered: true))
        #expect(try await home.pkcs11Tokens().isEmpty)
    }
}
