import FoundationEssentials
import HardwareKeys
import HardwareKeysEncoding
import HardwareKeysSealedStorage
import HardwareKeysSystem
import HardwareKeysTPM2

/// Each part is examined whatever became of the others, and the report is printed before any failure.
func doctor(_ call: Invocation) async throws {
    var examination = Examination(call)
    await examination.examineTPM()
    await examination.examineKeys()
    await examination.examineStorage()
    try call.report(examination.report) { _ in examination.report.lines }
    if let failure = examination.firstFailure { throw failure }
}

/// What `body` throws, or nil.
func failure(of body: () async throws -> Void) async -> (any Error)? {
    do {
        try await body()
        return nil
    } catch {
        return error
    }
}

private struct Examination {
    private(set) var report: DoctorReport
    /// Of the TPM, the vault or the keychain. Single keys do not count.
    private(set) var firstFailure: (any Error)?
    private let call: Invocation

    init(_ call: Invocation) {
        self.call = call
        report = DoctorReport(location: call.store.locationSummary, home: call.home.folder.filePath)
    }

    mutating func examineTPM() async {
        do {
            (report.model, report.reachable) = (try await call.store.model(), true)
            report.tpm = try await call.store.diagnose()
            try await call.store.checkSupportsKeys()
        } catch {
            report.problem = "\(error)"
            firstFailure = error
        }
    }

    mutating func examineKeys() async {
        do {
            for (name, key) in try await call.home.keys().allKeys() {
                let problem = await failure { try await checkUsable(try key.get()) }
                report.keys.append(.init(name, problem: problem))
                if let key = try? key.get(), try report.tpm?.dependsOnAnothersParent(key) == true {
                    warnOfParent(of: "The key \(name.quoted)", remedy: "Replace it with a new key.")
                }
            }
        } catch {
            report.warnings.append("The keys could not be listed. \(error)")
            firstFailure = firstFailure ?? error
        }
    }

    mutating func examineStorage() async {
        let vault: Vault
        do {
            guard let existing = try await call.existingVault() else { return }
            vault = existing
        } catch {
            return note(error, of: "vault", at: \.vault)
        }
        note(await failure { try await examine(vault) }, of: "vault", at: \.vault)
        guard (try? FileSystem.exists(call.keychainFile.filePath)) != false else { return }
        note(await failure { try await call.keychain(of: vault).checkUsable() }, of: "keychain", at: \.keychain)
    }

    private mutating func examine(_ vault: Vault) async throws {
        if try await !vault.status().hasRecoveryCode {
            report.warnings.append(
                "The vault has no recovery code, so it and all secrets die with this TPM. Run `hwkey vault recovery-code`."
            )
        }
        let key = try await vault.hardwareKey()
        try await checkUsable(key)
        if try report.tpm?.dependsOnAnothersParent(key) == true {
            warnOfParent(of: "The vault", remedy: "Run `hwkey vault rotate`.")
        }
        // Unlocking is the full test, but nobody is to be asked for anything.
        if key.accessControl.conditions.isDisjoint(with: [.pin, .approver]) { try await vault.unlock() }
    }

    /// A TPM that did not answer is not waited for again.
    private func checkUsable(_ key: HardwareKey) async throws {
        if !report.reachable, let firstFailure { throw firstFailure }
        try await call.store.checkUsable(key)
    }

    private mutating func warnOfParent(of subject: String, remedy: String) {
        let first =
            report.tpm?.hasOwnerPassword == true && report.tpm?.standardParentHandle == nil ? "Run `hwkey setup`. " : ""
        report.warnings.append(
            "\(subject) was made under another program's key at 0x81000001, and may be lost with it. \(first)\(remedy)")
    }

    private mutating func note(
        _ problem: (any Error)?, of name: String, at entry: WritableKeyPath<DoctorReport, DoctorReport.Entry?>
    ) {
        report[keyPath: entry] = .init(name, problem: problem)
        firstFailure = firstFailure ?? problem?.reworded { "The \(name) cannot be used. \($0)" }
    }
}
