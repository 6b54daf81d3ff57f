import Foundation
import HardwareKeys
import HardwareKeysCrypto
import HardwareKeysEncoding
import HardwareKeysSystem
import HardwareKeysTPM2
import HardwareKeysTesting
import Synchronization
import Testing

/// A prompt that counts its calls, and can hold its answer until several operations have started.
final class Prompter: Sendable {
    let answer: Locked<String?>
    let asked = Atomic(0)
    let started = Atomic(0)

    init(_ answer: String?) { self.answer = Locked(answer) }

    var count: Int { asked.load(ordering: .relaxed) }

    func context(remembering memory: Duration = .zero, waitingFor operations: Int = 0) -> AuthenticationContext {
        AuthenticationContext(remembering: memory) { _ in
            self.asked.add(1, ordering: .relaxed)
            _ = try await eventually { self.started.load(ordering: .relaxed) >= operations }
            if operations > 0 { try await untilOthersWait() }
            return try self.answer.withLock { $0 }.map(PIN.init)
        }
    }

    func outcomes(of count: Int, _ operation: @escaping @Sendable () async throws -> Void) async throws -> Set<
        HardwareKeyError.Code?
    > {
        Set(
            try await concurrently(count) { _ in
                self.started.add(1, ordering: .relaxed)
                return try await outcome(operation)
            })
    }
}

struct PINTests {
    @Test(
        arguments: [("right", nil, 0), ("wrong", .wrongPIN, 1), (nil, .pinCancelled, 0)]
            as [(String?, HardwareKeyError.Code?, Int)])
    func concurrentOperationsShareOnePromptAndOneTry(answer: String?, expected: HardwareKeyError.Code?, tries: Int)
        async throws
    {
        try await TestTPM.with { tpm in
            let prompter = Prompter(answer)
            let key = try await HardwareKey(in: tpm.store, .pin, .pin("right")).authenticated(
                by: prompter.context(waitingFor: 10))
            #expect(try await prompter.outcomes(of: 10) { _ = try await key.signature(for: message) } == [expected])
            #expect(try prompter.count == 1 && tpm.failedTries == tries)

            prompter.answer.withLock { $0 = "right" }
            _ = try await key.signature(for: message)
            #expect(prompter.count == 2)
        }
    }

    @Test func aGivenWrongPINIsPresentedOnlyOnce() async throws {
        try await TestTPM.with { tpm in
            let key = try await HardwareKey(in: tpm.store, .pin, .pin("right")).authenticated(by: .pin("wrong"))
            for _ in 0..<5 {
                #expect(
                    await expectError(.wrongPIN, saying: "2 tries left") { try await key.exercise() }?.triesLeft == 2)
            }
            #expect(try tpm.failedTries == 1)
        }
    }

    @Test func aGivenPINIsNotTriedOnKeyAfterKey() async throws {
        try await TestTPM.with { tpm in
            let context = try AuthenticationContext.pin("mine")
            let mine = try await HardwareKey(in: tpm.store, .pin, context)
            try await mine.changingPIN(to: PIN("changed")).exercise()
            for expected in [.wrongPIN, .pinRequired, .pinRequired] as [HardwareKeyError.Code] {
                await expectError(expected) {
                    try await HardwareKey(in: tpm.store, .pin, .pin("other")).authenticated(by: context).exercise()
                }
            }
            try await mine.exercise()

            let guarded = try await tpm.store.exportKeyFile(for: mine).utf8Data
            let mislabeled = try await tpm.store.adoptKey(from: guarded, requiresPIN: false).key
            _ = try await concurrently(4) { _ in await expectError(.wrongPIN) { try await mislabeled.exercise() } }
            #expect(try tpm.failedTries == 2)
        }
    }

    @Test func aPINIsRememberedUntilItExpiresOrIsInvalidated() async throws {
        let (prompter, made) = (Prompter("1"), try await HardwareKey(in: SoftwareKeyStore(), .pin, .pin("1")))
        let context = prompter.context(remembering: .seconds(3600))
        for _ in 0..<3 { try await made.authenticated(by: context).exercise() }
        #expect(prompter.count == 1)
        context.invalidate()
        try await made.authenticated(by: context).exercise()
        #expect(prompter.count == 2)

        let brief = made.authenticated(by: prompter.context(remembering: .milliseconds(20)))
        _ = try await brief.signature(for: message)
        let isAskedAgain = try await eventually {
            _ = try await brief.signature(for: message)
            return prompter.count == 4
        }
        #expect(isAskedAgain)

        let given = try AuthenticationContext.pin("1")
        given.invalidate()
        await expectError(.pinRequired) { try await made.authenticated(by: given).exercise() }
    }

    @Test func thePromptLearnsTheKeyAndTheReason() async throws {
        let scratch = try Scratch()
        let requests = Locked<[String]>([])
        let context = AuthenticationContext { request in
            try requests.withLock { requests in
                requests.append(
                    "\(request.keyName ?? "") \(request.isNew) \(request.reason) \(request.previousFailure?.triesLeft ?? -1)"
                )
                return try PIN(requests.count == 2 ? "wrong" : "1")
            }
        }
        let keys = KeyDirectory(at: scratch.url, store: SoftwareKeyStore(), authentication: context)
        let key = try await keys.createKey(named: "k", options: KeyOptions(accessControl: .pin))
        await expectError(.wrongPIN) {
            try await key.authenticated(by: context, reason: "log in").signature(for: message)
        }
        for _ in 0..<2 { _ = try await key.signature(for: [1, 2, 3] as [UInt8]) }
        #expect(
            requests.withLock { $0 } == [
                "k true protect the key -1", "k false log in -1", "k false sign 2", "k false sign -1",
            ])
    }

    @Test func emptyOrMissingPINsNeverReachTheTPM() async throws {
        try await TestTPM.with { tpm in
            let key = try await HardwareKey(in: tpm.store, .pin, .pin("right"))
            tpm.tap.reset()
            for context in [.nonInteractive, Prompter("").context(), Prompter(nil).context()] {
                await expectError(.pinRequired, .pinCancelled) { try await key.authenticated(by: context).exercise() }
                await expectError(.pinRequired, .pinCancelled) { try await HardwareKey(in: tpm.store, .pin, context) }
            }
            await expectError(.invalidInput) { try PIN("\0") }
            #expect(Set(tpm.tap.commands).isSubset(of: ["Load", "GetCapability"]))
        }
    }

    @Test func nobodyIsAskedForAKeyThatCannotWork() async throws {
        try await TestTPM.with { tpm in
            let prompter = Prompter("1")
            let key = try await HardwareKey(
                in: tpm.store, AccessControl(requiresPIN: true, bootState: tpm.store.bootState(of: [7])), .pin("1"))
            try tpm.extend(7)
            await expectError(.bootStateMismatch) { try await key.authenticated(by: prompter.context()).exercise() }
            try await tpm.tools("tpm2_clear")
            await expectError(.foreignKey) { try await key.authenticated(by: prompter.context()).exercise() }
            #expect(prompter.count == 0)
        }
    }

    @Test func lockoutSparesKeysWithoutAPIN() async throws {
        try await TestTPM.with { tpm in
            let guarded = try await HardwareKey(in: tpm.store, .pin, .pin("right"))
            let free = [
                try await HardwareKey(in: tpm.store),
                try await HardwareKey(in: tpm.store, AccessControl(bootState: tpm.store.bootState(of: [7]))),
            ]
            for left in [2, 1, 0] {
                #expect(
                    await expectError(.wrongPIN) { try await guarded.authenticated(by: .pin("no")).exercise() }?
                        .triesLeft == left)
            }
            let error = await expectError(.lockedOut, saying: "endLockout()") { try await guarded.exercise() }
            #expect(error?.retryAfter == .seconds(1000))
            await expectError(.lockedOut) { try await tpm.store.checkUsable(guarded) }
            await tpm.store.close()
            for key in free + [try await HardwareKey(in: tpm.store)] { try await key.exercise() }

            await expectError(.unsupported) { try await tpm.store.endEmulatorLockout() }
            try await tpm.store.endLockout()
            try await guarded.exercise()
        }
    }

    @Test func powerCutsCostKeysWithoutAPINNothing() async throws {
        try await TestTPM.with { tpm in
            let key = try await HardwareKey(in: tpm.store)
            for _ in 0..<4 {
                try await key.exercise()
                tpm.kill()
                try await tpm.start()
            }
            #expect(try tpm.failedTries == 0)
        }
    }

    @Test(arguments: [false, true]) func longAndNonASCIIPINsSurviveAChange(withPolicy: Bool) async throws {
        try await TestTPM.with { tpm in
            // The SHA-256 of the last one ends in a zero byte, which a TPM strips.
            let endsInZero = try #require(
                (0...).lazy.map { "\(String(repeating: "x", count: 40))\($0)" }.first {
                    (try? Hash.sha256.digest($0.utf8Data))?.last == 0
                })
            let pins = [
                "пароль🔑", String(repeating: "a", count: 32), String(repeating: "b", count: 33),
                String(repeating: "é", count: 500), endsInZero, "1",
            ]
            let state = withPolicy ? try await tpm.store.bootState(of: [7]) : nil
            let first = try await HardwareKey(
                in: tpm.store, AccessControl(requiresPIN: true, bootState: state), .pin(endsInZero))
            var key = first
            for pin in pins {
                key = try await key.changingPIN(to: PIN(pin)).authenticated(by: .pin(pin))
                try await key.exercise()
            }
            try await first.exercise()
            await expectError(.wrongPIN) { try await key.authenticated(by: .pin(endsInZero)).exercise() }
        }
    }

    @Test func pinFilesLoseOnlyTheirMarkAndOneLineEnd() async throws {
        let scratch = try Scratch()
        let wide = try #require("pïn\r\n".data(using: .utf16))
        for (contents, expected) in [("pïn\n", "pïn"), ("\u{feff}pïn\r\n", "pïn"), (" pïn \n\n", " pïn \n")].map({
            ($0.utf8Data, $1)
        }) + [(wide, "pïn")] {
            try contents.write(to: scratch["pin"])
            #expect(try PIN(contentsOf: scratch["pin"]) == PIN(expected))
        }
    }
}
