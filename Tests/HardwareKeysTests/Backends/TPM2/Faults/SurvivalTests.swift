import Foundation
import HardwareKeys
import HardwareKeysEncoding
import HardwareKeysFuzzing
import HardwareKeysSealedStorage
import HardwareKeysSystem
import HardwareKeysTPM2
import Synchronization
import Testing

struct SurvivalTests {
    @Test func aGarbledSessionOrSignatureIsCaughtBeforeItDoesHarm() async throws {
        try await TestTPM.with { tpm in
            let (plain, state) = (try await HardwareKey(in: tpm.store), try await tpm.store.bootState(of: [7]))
            for access in [.pin, AccessControl(requiresPIN: true, bootState: state)] {
                let key = try await HardwareKey(in: tpm.store, access, .pin("1"))
                await tpm.store.close()
                tpm.tap.reset { _, name in name == "StartAuthSession" ? .flippedBit(200) : nil }
                await expectError(.hardwareFailure) { try await key.exercise() }
                #expect(try tpm.failedTries == 0)
                tpm.tap.reset()
            }
            tpm.tap.reset { _, name in name == "Sign" ? .flippedBit(300) : nil }
            await expectError(.hardwareFailure, saying: "signature") { try await plain.signature(for: message) }
            tpm.tap.reset { _, name in name == "PCR_Read" ? .flippedBit(400) : nil }
            await expectError(.hardwareFailure) { try await tpm.store.bootState(of: [7]) }
            tpm.tap.reset()
        }
    }

    @Test(arguments: [Tap.Fault.lostResponse] + (64..<80).map(Tap.Fault.flippedBit))
    func aWrongPINWhoseAnswerIsGarbledIsNotSentAgain(fault: Tap.Fault) async throws {
        try await TestTPM.with { tpm in
            let key = try await HardwareKey(in: tpm.store, .pin, .pin("1"))
            _ = try await key.signature(for: message)
            tpm.tap.reset { _, name in name == "Sign" ? fault : nil }
            #expect(try await outcome { try await key.authenticated(by: .pin("2")).signature(for: message) } != nil)
            #expect(try tpm.failedTries == 1)
        }
    }

    @Test func aRestartUnderALiveStoreIsSurvivedByEveryKindOfKey() async throws {
        try await TestTPM.with { tpm in
            let signer = try SoftwareKey()
            for conditions in [[], .pin, [.pin, .bootAuthority], .approver] as [AccessConditions] {
                let key = try await HardwareKey(
                    in: tpm.store, tpm.access(conditions, signer: signer), .approving(as: signer))
                try await key.exercise()
                try await tpm.reboot()
                try await key.exercise()
            }
            #expect(try tpm.failedTries == 0)
        }
    }

    @Test func aSilentTPMTimesOutOnceForTheWholeQueue() async throws {
        try await TestTPM.with { tpm in
            let store = TPM2KeyStore(tpm.location, timeout: .seconds(2))
            let key = try await HardwareKey(in: store)
            tpm.tap.reset { _, name in name == "Sign" ? .silence : nil }
            _ = try await concurrently(20) { _ in
                await expectError(.timedOut, saying: "2 seconds") { try await key.signature(for: message) }
            }
            #expect(tpm.tap.commands.count { $0 == "Sign" } == 1)
            tpm.tap.reset()
            try await key.exercise()
            await store.close()
        }
        await expectError(.timedOut) { try await TPM2KeyStore.open(.tcti("cmd:sleep 3"), timeout: .milliseconds(200)) }
    }

    @Test func aKilledEmulatorIsStartedAgain() async throws {
        let scratch = try Scratch()
        let store = TPM2KeyStore(
            .emulator(at: scratch.url), bootApprovals: nil, bootHistory: nil, timeout: .seconds(60),
            idleTime: .seconds(3600))
        let key = try await HardwareKey(in: store, .pin, .pin("1"))
        for _ in 0..<10 {
            _ = try await key.signature(for: message)
            let emulator = try await shell(
                "pgrep -P \(getpid()) -f '^swtpm .*dir=\(scratch.url.filePath),'", in: scratch.url
            )
            .pastedText
            kill(try #require(Int32(emulator)), SIGKILL)
            // A PIN that may have been presented is never presented again unasked.
            #expect([nil, .hardwareUnavailable].contains(try await outcome { try await key.signature(for: message) }))
        }
        #expect(try await store.diagnose().failedTries == 0)
        await store.close()
    }

    /// The TPM answers only once the timer has fired ten times, so a blocked pool would never finish.
    @Test func timersFireAndTasksCancelWhileAHundredOperationsWait() async throws {
        try await TestTPM.with { tpm in
            let key = try await HardwareKey(in: tpm.store)
            let ticks = Atomic(0)
            tpm.tap.reset { _, _ in
                while ticks.load(ordering: .relaxed) < 10 { usleep(1000) }
                return nil
            }
            let tasks = (0..<100).map { _ in Task { try await key.signature(for: message) } }
            for tick in 0..<10 {
                try await Task.sleep(for: .milliseconds(20))
                if tick == 5 { for task in tasks.suffix(50) { task.cancel() } }
                ticks.add(1, ordering: .relaxed)
            }
            for task in tasks.prefix(50) { #expect(key.publicKey.isValidSignature(try await task.value, for: message)) }
            for task in tasks.suffix(50) { _ = await task.result }
            #expect(tpm.tap.commands.count { $0 == "Sign" } <= 51)
        }
    }

    @Test func cancellingAPromptOrAnApprovalLeavesNothing() async throws {
        try await TestTPM.with { tpm in
            let signer = try SoftwareKey()
            let key = try await HardwareKey(
                in: tpm.store, tpm.access([.pin, .approver], signer: signer), .approving(as: signer))
            let waiting = Atomic(0)
            @Sendable func never<Value>() async throws -> Value? {
                waiting.add(1, ordering: .relaxed)
                try await Task.sleep(for: .seconds(3600))
                return nil
            }
            let contexts = [
                AuthenticationContext(prompt: { _ in try await never() }),
                AuthenticationContext(pin: try PIN("1"), approver: { _ in try await never() }),
            ]
            for (index, context) in contexts.enumerated() {
                let task = Task { try await key.authenticated(by: context).signature(for: message) }
                #expect(try await eventually { waiting.load(ordering: .relaxed) > index })
                task.cancel()
                await #expect(throws: CancellationError.self) { try await task.value }
            }
            try await key.exercise()
        }
    }

    @Test(arguments: FuzzTarget.all.map(\.name)) func parsersSurviveSeededMutations(name: String) async throws {
        let target = try #require(FuzzTarget.all.first { $0.name == name })
        try await offload {
            var generator = SeededGenerator()
            for seed in try target.seeds() {
                #expect(try target.run(seed), "\(name) refuses its own seed")
                for _ in 0..<(isLongRun ? 5000 : 150) {
                    var input = seed
                    for _ in 0..<Int.random(in: 1...3, using: &generator) {
                        let start = Int.random(in: 0...input.count, using: &generator)
                        let (removed, added) =
                            [(1, 1), (1, 1), (4, 4), (0, 1), (1, 0), (input.count, 0)].randomElement(using: &generator)
                            ?? (0, 0)
                        input.replaceSubrange(
                            start..<min(input.count, start + removed), with: generator.data(count: added))
                    }
                    try target.run(input)
                }
            }
        }
    }

    /// Sanitizers hold on to freed memory, and have their own leak check.
    @Test(.disabled(if: ProcessInfo.processInfo.environment["HWKEY_SANITIZER"] != nil))
    func manyOperationsGrowNeitherMemoryNorDescriptors() async throws {
        func usage() throws -> (kibibytes: Int, descriptors: Int) {
            let status = try File(opening: "/proc/self/status").readToEnd(limit: 1 << 16, "").pastedText
            let line = status.split(separator: "\n").first { $0.hasPrefix("RssAnon:") }
            return (try #require(Int(line?.filter(\.isNumber) ?? "")), try FileSystem.names(in: "/proc/self/fd").count)
        }
        let scratch = try Scratch()
        let store = TPM2KeyStore(
            .emulator(at: scratch["tpm"]), bootApprovals: nil, bootHistory: nil, timeout: .seconds(60),
            idleTime: .seconds(3600))
        let keys = try await concurrently(3) { _ in try await HardwareKey(in: store) }
        let vault = try await Vault.create(in: store, storage: .file(scratch["vault"]))
        let keychain = try await Keychain(at: scratch["keychain"], vault: vault)
        try await keychain.set(message, for: "item")
        /// Each round has 25 operations.
        func work(rounds: Int) async throws {
            for round in 0..<rounds {
                if round % 100 == 0 { await store.close() }
                _ = try await keys[round % 3].sharedSecret(with: keys[0].publicKey)
                for _ in 0..<6 {
                    _ = try await keys[round % 3].signature(
                        for: vault.unseal(vault.seal(#require(try await keychain.data(for: "item")))))
                }
            }
        }
        try await work(rounds: 100)
        let before = try usage()
        try await work(rounds: isLongRun ? 4000 : 400)
        let after = try usage()
        print("Endurance: \(before) before, \(after) after")
        #expect(after.descriptors <= before.descriptors && after.kibibytes - before.kibibytes < 512)
        await store.close()
    }
}
