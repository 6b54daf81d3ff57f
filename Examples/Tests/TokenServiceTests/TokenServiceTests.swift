import HardwareKeysKit
import HardwareKeysTesting
import Testing

@testable import TokenService

/// None of these needs a TPM or an emulator.
final class TokenServiceTests: Sendable {
    let store = TestKeyStore()
    let folder = URL.temporaryDirectory.appending(path: UUID().uuidString)

    deinit { try? FileManager.default.removeItem(at: folder) }

    func start() async throws -> TokenService { try await TokenService(home: Home(at: folder, store: store)) }

    @Test func onlyTheRightRefreshTokenCostsASignature() async throws {
        let service = try await start()
        let refreshToken = try await service.signIn("demo")
        store.forgetCalls()
        #expect(try await service.accessToken(for: "demo", refreshToken: "guess") == .denied)
        guard case .token(let token) = try await service.accessToken(for: "demo", refreshToken: refreshToken) else {
            Issue.record("No token was issued.")
            return
        }
        #expect(try service.claims(in: token).roles == ["reader"])
        #expect(store.calls == [.sign])
    }

    @Test func troubleWithTheHardwareMeansTryLater() async throws {
        let service = try await start()
        let refreshToken = try await service.signIn("demo")
        store.failNext(.sign, with: .timedOut)
        #expect(try await service.accessToken(for: "demo", refreshToken: refreshToken) == .tryLater)
        store.disconnect()
        #expect(try await service.accessToken(for: "demo", refreshToken: refreshToken) == .tryLater)
    }

    @Test func aClientThatHangsUpEndsItsRequest() async throws {
        let service = try await start()
        let refreshToken = try await service.signIn("demo")
        let stall = store.stallNext(.sign)
        let request = Task { try await service.accessToken(for: "demo", refreshToken: refreshToken) }
        try await stall.waitUntilReached()
        request.cancel()
        await #expect(throws: CancellationError.self) { try await request.value }
    }

    @Test func itDoesNotStartOnOtherHardware() async throws {
        _ = try await start()
        store.replaceHardware()
        let error = await #expect(throws: HardwareKeyError.self) { try await self.start() }
        #expect(error?.code == .foreignKey)
    }

    @Test func theCallbackSigns() async throws {
        let service = try await start()
        let signature = try P256Signature(derRepresentation: Data(try service.signingCallback([1, 2, 3])))
        #expect(service.publicKey.isValidSignature(signature, for: [1, 2, 3] as [UInt8]))
    }
}
