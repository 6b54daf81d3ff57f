import Foundation
import HardwareKeys
import HardwareKeysSystem
import HardwareKeysTesting
import Testing

/// A prompt or approver that never answers by itself, and does not even return when it is cancelled.
final class DeafUser: Sendable {
    private let state = Locked((isAsked: false, isCancelled: false))
    private let leaving = Locked<CheckedContinuation<Void, Never>?>(nil)

    func neverAnswer<Answer>() async -> Answer? {
        await withTaskCancellationHandler {
            await withCheckedContinuation { continuation in
                leaving.withLock { $0 = continuation }
                state.withLock { $0.isAsked = true }
            }
        } onCancel: {
            state.withLock { $0.isCancelled = true }
        }
        return nil
    }

    func waitUntilAsked() async throws { try #require(await eventually { state.withLock(\.isAsked) }) }

    func expectCancelled() async throws {
        #expect(try await eventually { state.withLock(\.isCancelled) })
        leaving.withLock { $0.take() }?.resume()
    }
}

struct QuestionTests {
    let store = SoftwareKeyStore()

    @Test(arguments: ["PIN", "new PIN", "approval"], [true, false])
    func invalidatingOrCancellingEndsAQuestionThatIsShowing(question: String, invalidates: Bool) async throws {
        let user = DeafUser()
        let context = AuthenticationContext(
            approvalLifetime: .seconds(3600), prompt: { _ in await user.neverAnswer() },
            approver: { _ in await user.neverAnswer() })
        let access = question == "approval" ? AccessControl(approver: try SoftwareKey().publicKey) : .pin
        let key = try await HardwareKey(in: store, access, .pin("1")).authenticated(by: context)
        let task = Task {
            if question == "new PIN" { _ = try await HardwareKey(in: store, .pin, context) }
            return try await key.signature(for: message)
        }
        try await user.waitUntilAsked()
        if invalidates {
            context.invalidate()
            await expectError(question == "approval" ? .notApproved : .pinRequired, saying: "invalidated") {
                try await task.value
            }
        } else {
            task.cancel()
            await #expect(throws: CancellationError.self) { try await task.value }
        }
        try await user.expectCancelled()
    }

    @Test func anOperationThatWasWaitingForItsTurnAsksNobodyAfterInvalidating() async throws {
        let (store, approver) = (TestKeyStore(), try SoftwareKey())
        let context = AuthenticationContext(approver: { try approver.signature(for: $0.challenge) })
        let key = try await HardwareKey(in: store, AccessControl(approver: approver.publicKey), context)
        let stall = store.stallNext(.sign)
        let waiting = Task { try await key.signature(for: message) }
        try await stall.waitUntilReached()
        context.invalidate()
        stall.release()
        await expectError(.notApproved, saying: "invalidated") { try await waiting.value }
        #expect(try await key.publicKey.isValidSignature(key.signature(for: message), for: message))
    }

    @Test func nobodyIsAskedForAPINDuringLockout() async throws {
        try await TestTPM.with { tpm in
            for store in [tpm.store, self.store] as [any HardwareKeyStore] {
                let prompter = Prompter("wrong")
                let key = try await HardwareKey(in: store, .pin, .pin("1")).authenticated(by: prompter.context())
                for _ in 0..<3 {
                    try await key.checkUsable()
                    await expectError(.wrongPIN) { try await key.signature(for: message) }
                }
                await expectError(.lockedOut) { try await key.signature(for: message) }
                await expectError(.lockedOut) { try await key.checkUsable() }
                try await HardwareKey(in: store).checkUsable()
                #expect(prompter.count == 3)
            }
        }
    }
}
