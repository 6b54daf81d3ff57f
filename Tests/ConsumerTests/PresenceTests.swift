import Foundation
import HardwareKeys
import HardwareKeysTesting
import Testing

struct PresenceTests {
    private let store = TestKeyStore()
    private let message = Data("pay".utf8)

    private func code(of body: () async throws -> Any) async -> HardwareKeyError.Code? {
        await #expect(throws: HardwareKeyError.self) { _ = try await body() }?.code
    }

    @Test func eachUseAsksAndTheTestStoreGrantsOrRefuses() async throws {
        let key = try await HardwareKey(in: store, accessControl: .userPresence)
        let copy = try HardwareKey(dataRepresentation: key.dataRepresentation, in: store)
        #expect(copy.accessControl == .userPresence && copy.accessControl.requiresUserPresence)
        store.forgetCalls()
        #expect(key.publicKey.isValidSignature(try await copy.signature(for: message), for: message))
        store.failNext(.confirmPresence, with: .presenceCancelled)
        #expect(await code { try await key.signature(for: message) } == .presenceCancelled)
        #expect(store.calls == [.sign, .confirmPresence, .sign, .confirmPresence])
    }

    @Test func aStalledUserTimesOutOrIsNoLongerAwaited() async throws {
        let key = try await HardwareKey(in: store, accessControl: .userPresence)
        store.stallNext(.confirmPresence)
        let hasty = key.authenticated(by: AuthenticationContext(approvalLifetime: .seconds(1)))
        #expect(await code { try await hasty.signature(for: message) } == .presenceTimedOut)

        let stall = store.stallNext(.confirmPresence)
        let use = Task { try await key.signature(for: message) }
        try await stall.waitUntilReached()
        use.cancel()
        await #expect(throws: CancellationError.self) { try await use.value }
    }

    @Test func aContextThatIsNotInteractiveAsksNobody() async throws {
        let key = try await HardwareKey(in: store, accessControl: .userPresence)
        #expect(await code { try await key.authenticated(by: .nonInteractive).signature(for: message) } == .notApproved)
        try await key.checkUsable()
        #expect(!store.calls.contains(.confirmPresence))
    }

    @Test func aRefusalSpendsNoTryAndKeepsThePIN() async throws {
        var access = AccessControl.pin
        access.requiresUserPresence = true
        let key = try await HardwareKey(
            in: store, accessControl: access, authentication: AuthenticationContext(pin: try PIN("1234")))
        let guessing = key.authenticated(by: AuthenticationContext(pin: try PIN("wrong")))
        for _ in 1...4 {
            store.failNext(.confirmPresence, with: .presenceRefused)
            #expect(await code { try await guessing.signature(for: message) } == .presenceRefused)
        }
        #expect(key.publicKey.isValidSignature(try await key.signature(for: message), for: message))
    }

    @Test func aBackendThatOnlyClaimsItMakesNoKey() async {
        struct Boastful: HardwareKeyStore {
            let inner = SoftwareKeyStore(supporting: .all)
            let supportedConditions = AccessConditions.all

            func checkAvailability() {}
            func createKey(_ request: KeyCreationRequest) throws -> Data { try inner.createKey(request) }
            func attributes(ofWrappedKey key: Data) throws -> KeyAttributes { try inner.attributes(ofWrappedKey: key) }
            func sign(_ request: SigningRequest) async throws -> P256Signature { try await inner.sign(request) }
            func agree(_ request: AgreementRequest) async throws -> SecretBytes { try await inner.agree(request) }
            func randomBytes(count: Int) throws -> Data { try inner.randomBytes(count: count) }
        }
        #expect(await code { try await HardwareKey(in: Boastful(), accessControl: .userPresence) } == .unsupported)
    }

    @Test func aStoreWithoutItMakesNoKey() async {
        #expect(
            await code { try await HardwareKey(in: SoftwareKeyStore(), accessControl: .userPresence) } == .unsupported)
    }
}
