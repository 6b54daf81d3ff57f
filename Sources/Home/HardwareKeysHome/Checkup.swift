import FoundationEssentials
import HardwareKeys
import HardwareKeysEncoding
import HardwareKeysSealedStorage
import HardwareKeysSystem
package import HardwareKeysTPM2

/// The state of a home. Each part is examined whatever became of the others; nobody is asked for anything.
package struct Checkup: Sendable {
    package struct Finding: Sendable {
        package let name: String
        /// Nil when it is usable.
        package let problem: (any Error)?

        package init(name: String, problem: (any Error)?) { (self.name, self.problem) = (name, problem) }
    }

    /// Known even of a TPM that tells nothing else. Nil when it could not be reached, or is behind the key service.
    package private(set) var model: TPM2Model?
    package private(set) var diagnosis: TPM2Diagnosis?
    package private(set) var tpmProblem: (any Error)?
    package private(set) var keys: [Finding] = []
    package private(set) var vault: Finding?
    package private(set) var keychain: Finding?
    /// What front ends keep beside the keys. They add these themselves.
    package var certificates: [Finding] = []
    /// About what is stored. The diagnosis has advice about the TPM.
    package private(set) var warnings: [Explanation] = []
    package private(set) var unusedCounters: [UInt32] = []
    private var listingProblem: (any Error)?
    private let home: Home
    package private(set) var isReachable = false

    /// - Parameter asAfterReboot: Whether this process does without saved contexts from now on.
    package init(of home: Home, asAfterReboot: Bool) async {
        self.home = home.authenticated(by: .nonInteractive)
        if asAfterReboot { home.directTPM?.ignoreSavedContexts() }
        await examineTPM()
        await examineKeys()
        await examineStorage()
        await examineCounters()
    }

    /// Each with a name that follows "The".
    package var stored: [Finding] {
        [vault, keychain].compactMap(\.self) + keys.map { Finding(name: "key \($0.name.quoted)", problem: $0.problem) }
            + certificates
    }

    package var all: [Finding] {
        [Finding(name: "TPM", problem: tpmProblem), Finding(name: "folder of keys", problem: listingProblem)] + stored
    }

    /// The first reason why something in the home cannot be used.
    package var failure: (any Error)? {
        let problems = stored.compactMap { finding in
            finding.problem?.reworded { "The \(finding.name) cannot be used. \($0)" }
        }
        return tpmProblem ?? listingProblem ?? problems.first
    }

    private mutating func examineTPM() async {
        do {
            guard let tpm = home.directTPM else {
                try await home.store.checkAvailability()
                isReachable = true
                return
            }
            model = try await tpm.model()
            isReachable = true
            diagnosis = try await tpm.diagnose()
            if let reason = diagnosis?.whyNoKeys { throw HardwareKeyError(.hardwareFailure, reason) }
        } catch {
            tpmProblem = error
        }
    }

    private mutating func examineKeys() async {
        do {
            for (name, key) in try await home.keys.allKeys() {
                keys.append(await Self.find(name) { try await checkUsable(try key.get()) })
                if let key = try? key.get() {
                    try warnIfUnderAnothersParent(
                        key, called: "The key \(name.quoted)", remedy: "Replace it with a new key.")
                }
            }
        } catch {
            warnings.append("The keys could not be listed. \(error)")
            listingProblem = error
        }
    }

    private mutating func examineStorage() async {
        let opened: Vault
        do {
            guard let existing = try await home.vault() else { return }
            opened = existing
        } catch {
            vault = Finding(name: "vault", problem: error)
            return
        }
        let finding = await Self.find("vault") { try await examine(opened) }
        vault = finding
        let isSurelyAbsent = (try? FileSystem.exists(home.keychainFile.filePath)) == false
        guard !isSurelyAbsent else { return }
        keychain = await Self.find("keychain") { [home] in try await home.keychain(vault: opened).checkUsable() }
    }

    private mutating func examine(_ vault: Vault) async throws {
        let status = try await vault.status()
        adviseOnForm(of: status)
        if !status.hasRecoveryCode {
            warnings.append(
                "The vault has no recovery code, so it and all secrets die with this TPM. Use \(step: .makeRecoveryCode)."
            )
        }
        try checkWasReached()
        try await vault.checkUsable()
        let key = try await vault.hardwareKey()
        try await key.checkConditionsCanBeMet()
        try warnIfUnderAnothersParent(key, called: "The vault", remedy: "Use \(step: .rotateVault).")
        // Unlocking would finish a rotation, and this changes nothing.
        if try await vault.hasInterruptedRotation() {
            warnings.append(
                "A rotation was cut short, so older copies of the vault's record work until its next unlocking.")
        } else if !key.accessControl.has(.asksSomeone) {
            try await vault.unlock()
        }
    }

    private mutating func adviseOnForm(of status: Vault.Status) {
        guard home.store.operations.contains(.unseal) else { return }
        let danger = "so whoever can one day take discrete logarithms opens its backups"
        let cleanUp = "Then seal your files again, back up, and destroy older copies."
        if status.form == .keyAgreement {
            let code: Explanation = status.hasRecoveryCode ? ", and after that \(step: .replaceRecoveryCode)" : ""
            warnings.append(
                "The vault rests on a key agreement, \(danger). Use \(step: .rotateVault)" + code + ". \(cleanUp)")
        } else if status.hasExposedRecoveryCode {
            warnings.append(
                "An earlier record of the vault has shown its recovery point, \(danger). Use \(step: .replaceRecoveryCode). \(cleanUp)"
            )
        }
    }

    private mutating func examineCounters() async {
        guard diagnosis != nil, listingProblem == nil, let tpm = home.directTPM else { return }
        let attested = KeyDirectory(at: home.folder.appending(path: HomePath.attestedKeys), store: tpm)
        do {
            var keys =
                try await home.keys.everyVersion(skippingUnreadable: false)
                + attested.everyVersion(skippingUnreadable: false)
            if let key = try await home.vault()?.hardwareKey() { keys.append(key) }
            unusedCounters = try await tpm.counters(unusedBy: keys)
        } catch {
            return  // What cannot be read may use any of them, and has been reported.
        }
        warnings += unusedCounters.map {
            "This home does not use the revocation counter \($0.hexLiteral). If no other home on this machine does, free it "
                + "with `tpm2_nvundefine \($0.hexLiteral)`, which ends any key that rests on it."
        }
    }

    /// A TPM that did not answer is not waited for again.
    private func checkWasReached() throws {
        if !isReachable, let tpmProblem { throw tpmProblem }
    }

    private func checkUsable(_ key: StoredKey) async throws {
        try checkWasReached()
        try await key.checkUsable()
        try await key.checkConditionsCanBeMet()
    }

    private mutating func warnIfUnderAnothersParent(_ key: StoredKey, called subject: String, remedy: Explanation)
        throws
    {
        guard let diagnosis, try diagnosis.dependsOnAnothersParent(key) else { return }
        let needsSetup = diagnosis.hasOwnerPassword && diagnosis.standardParentHandle == nil
        warnings.append(
            "\(subject) was made under another program's key at 0x81000001, and may be lost with it. "
                + (needsSetup ? "Use \(step: .setUp). \(remedy)" : remedy))
    }

    package static func find(_ name: String, _ check: () async throws -> Void) async -> Finding {
        do {
            try await check()
            return Finding(name: name, problem: nil)
        } catch {
            return Finding(name: name, problem: error)
        }
    }
}
