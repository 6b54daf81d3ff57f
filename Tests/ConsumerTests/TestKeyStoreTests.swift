import Foundation
import HardwareKeysKit
import HardwareKeysTesting
import Synchronization
import Testing

private let message = Data("message".utf8)

func failure(of body: () async throws -> some Any) async -> HardwareKeyError.Code? {
    do { _ = try await body() } catch { return (error as? HardwareKeyError)?.code }
    return nil
}

struct TestKeyStoreTests {
    let store = TestKeyStore()

    @Test func aPlannedFailureHitsOneCallOfItsKind() async throws {
        store.failNext(.sign, with: .hardwareFailure)
        store.failNext(.sign, with: .timedOut)
        let key = try await HardwareKey(in: store)
        _ = try await key.sharedSecret(with: key.publicKey)
        for expected in [HardwareKeyError.Code.hardwareFailure, .timedOut, nil] {
            #expect(await failure { try await key.signature(for: message) } == expected)
        }
        #expect(store.calls == [.createKey, .agree, .sign, .sign, .sign])

        store.forgetCalls()
        var lockout = HardwareKeyError(.lockedOut, "Wait.")
        lockout.retryAfter = .seconds(7)
        store.failNext(throwing: lockout)
        let thrown = await #expect(throws: HardwareKeyError.self) { try await store.randomBytes(count: 1) }
        #expect(thrown?.retryAfter == .seconds(7))
        #expect(store.calls == [.randomBytes])
    }

    @Test func aStalledCallWaitsUntilReleasedCancelledOrOutOfTime() async throws {
        let key = try await HardwareKey(in: store)
        let hasSigned = Mutex(false)
        var stall = store.stallNext(.sign)
        let released = Task {
            _ = try await key.signature(for: message)
            hasSigned.withLock { $0 = true }
        }
        try await stall.waitUntilReached()
        _ = try await key.signature(for: message)
        #expect(hasSigned.withLock { !$0 })
        stall.release()
        try await released.value
        try await stall.waitUntilReached()

        stall = store.stallNext()
        let cancelled = Task { try await key.signature(for: message) }
        try await stall.waitUntilReached()
        cancelled.cancel()
        await #expect(throws: CancellationError.self) { try await cancelled.value }

        store.stallNext(timeout: .milliseconds(1))
        #expect(await failure { try key.synchronous.signature(for: message) } == .timedOut)
        #expect(await failure { try await store.stallNext().waitUntilReached(timeout: .milliseconds(1)) } == .timedOut)
    }

    @Test func aLockoutStopsOnlyKeysWithAPIN() async throws {
        let guarded = try await HardwareKey(in: store, accessControl: .pin, authentication: .init(pin: PIN("1234")))
        let plain = try await HardwareKey(in: store)
        store.lockOut()
        #expect(await failure { try await guarded.signature(for: message) } == .lockedOut)
        #expect(await failure { try await guarded.checkUsable() } == .lockedOut)
        #expect(await failure { try await plain.signature(for: message) } == nil)
        store.endLockout()
        #expect(await failure { try await guarded.signature(for: message) } == nil)
    }

    @Test func hardwareCanGoAwayForAWhileOrForGood() async throws {
        let key = try await HardwareKey(in: store)
        store.disconnect()
        #expect(await !store.isAvailable)
        #expect(await failure { try await key.signature(for: message) } == .hardwareUnavailable)
        store.reconnect()
        #expect(await failure { try await key.signature(for: message) } == nil)
        store.replaceHardware()
        #expect(await failure { try await key.signature(for: message) } == .foreignKey)
        #expect(await failure { try await HardwareKey(in: store).signature(for: message) } == nil)
    }

    @Test func theObserverHearsOfTheStoresCalls() async throws {
        let key = try await HardwareKey(in: store)
        let lines = Mutex<[String]>([])
        store.observer = { report in lines.withLock { $0.append("\(report.name) \(report.commands) \(report.outcome)") }
        }
        store.failNext(with: .hardwareFailure)
        _ = try? await key.signature(for: message)
        #expect(lines.withLock { $0 } == [#"sign ["sign"] hardwareFailure"#])
    }
}
