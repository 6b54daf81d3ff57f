import FoundationEssentials
public import HardwareKeys
import HardwareKeysCrypto
import HardwareKeysEncoding
import HardwareKeysProvenance
import HardwareKeysTPM2Wire

extension TPM2KeyStore {
    /// Reads the TPM's state. It changes nothing and spends no try.
    ///
    /// When the TPM cannot be reached, the error says why and what to do.
    public func diagnose() async throws -> TPM2Diagnosis {
        try await observing("diagnose") { try await tpm.run(repeating: .safe) { try $0.diagnose() } }
    }

    /// Returns if `key` would work here and now, given its PIN and approval. It asks for neither and spends no try.
    public func checkUsable(_ key: HardwareKey) async throws {
        try await run(.checkUsable, key.stored, keyName: key.name)
    }

    func examine(_ key: StoredKey) async throws {
        let wrapped = try WrappedKey(parsing: key.dataRepresentation)
        let boot = try await bootEvidence(
            for: key.accessControl.conditions, presented: key.authentication.bootApprovals)
        try await checkUsable(wrapped, given: boot)
        try await tpm.run(repeating: .safe) { workspace in
            let uses: [CommandCode] =
                (key.usage.contains(.signing) ? [.sign] : []) + (key.usage.contains(.agreement) ? [.ecdhZGen] : [])
                + (key.algorithm == .sealed ? [.unseal] : []) + (key.algorithm == .hmac ? [.hmac] : [])
            if try workspace.bus.commands().isDisjoint(with: uses), let first = uses.first {
                throw Refusal(.hardwareFailure, Shortcoming.command(first).explanation)
            }
            try workspace.checkNotLockedOut(for: wrapped)
        }
    }

    package var locationSummary: String { endpoint.summary }

    package func model() async throws -> TPM2Model {
        try await tpm.run(repeating: .safe) { try TPM2Model(reading: $0.bus) }
    }
}

extension TPM2Diagnosis {
    /// Whether `key` was made under another program's key, and so depends on that one staying.
    package func dependsOnAnothersParent(_ key: StoredKey) throws -> Bool {
        try storageRootKey == "other"
            && WrappedKey(parsing: key.dataRepresentation).parent.handle == TPMHandle.storageRootKey
    }
}

extension Workspace {
    fileprivate func diagnose() throws -> TPM2Diagnosis {
        let model = try TPM2Model(reading: bus)
        let shortcomings = try Shortcoming.all(reading: bus)
        let banks = try bus.pcrBanks().filter { !$0.value.isEmpty }.keys.sorted()
        let lockout = try Lockout(reading: bus)
        let canHaveKeys = !shortcomings.contains(where: \.rulesOutKeys)
        let standardHandle = canHaveKeys ? try standardParentHandle() : nil

        var diagnosis = TPM2Diagnosis(
            manufacturer: model.manufacturer, model: model.model, firmwareVersion: model.firmwareVersion,
            kind: model.kind,
            algorithms: shortcomings.contains(.command(.testParms)) ? [] : try bus.algorithms().map(\.description),
            pcrBanks: banks.map { TPMAlgorithm.hashes[$0]?.rawValue.lowercased() ?? UInt32($0).hexLiteral },
            failedTries: lockout.failedTries, maximumTries: lockout.maximumTries,
            forgivenessSeconds: lockout.forgivenessSeconds, lockoutRecoverySeconds: lockout.recoverySeconds,
            hasLockoutPassword: lockout.hasLockoutPassword, hasOwnerPassword: lockout.hasOwnerPassword,
            hasEndorsementPassword: lockout.hasEndorsementPassword,
            storageRootKey: try describeStorageRootKey(standardHandle: standardHandle),
            standardParentHandle: standardHandle,
            endorsementCertificates: try EndorsementArea(self).certifiedProfiles.map(\.kind.rawValue),
            missing: shortcomings.isEmpty ? nil : shortcomings.map(\.name))
        diagnosis.explanations =
            shortcomings.map { Explanation($0.explanation) }
            + Self.advice(on: diagnosis, lockout, canHaveKeys: canHaveKeys)
        diagnosis.whyNoKeys = shortcomings.first(where: \.rulesOutKeys)?.explanation
        diagnosis.advice = diagnosis.explanations.map(\.inSwift)
        return diagnosis
    }

    private func describeStorageRootKey(standardHandle: UInt32?) throws -> String {
        if standardHandle == TPMHandle.storageRootKey { return "standard" }
        do {
            guard let key = try persistentParent(at: TPMHandle.storageRootKey, where: { _ in true }) else {
                return "none"
            }
            let isFit = key.isFitParent
            try dropParent()
            return isFit ? "other" : "unfit"
        } catch let status as ResponseCode where status.matches(ResponseCode.hierarchy) {
            return "none"
        }
    }

    private static func advice(on diagnosis: TPM2Diagnosis, _ lockout: Lockout, canHaveKeys: Bool) -> [Explanation] {
        let needsSetup = canHaveKeys && diagnosis.standardParentHandle == nil
        let hasAnothersParent = diagnosis.storageRootKey == "other"
        let findings: [(Bool, Explanation)] = [
            (diagnosis.kind == "emulator", "This TPM is software. Whoever can read its state has the keys."),
            (lockout.triesLeft == 0, "The TPM is locked out, so keys with a PIN do not work. \(lockout.remedy)"),
            (
                !lockout.hasLockoutPassword && !lockout.isEmbedded,
                "The lockout password is empty, so anyone who can reach the TPM can reset the counter and guess PINs without "
                    + "limit. Set one with \(step: .setLockoutPassword), and keep it off this machine."
            ),
            (
                lockout.forgivenessSeconds == 0,
                "The TPM does not count wrong PINs. Set limits with `tpm2_dictionarylockout`."
            ),
            (
                !diagnosis.pcrBanks.contains("sha256"),
                "The SHA-256 PCR bank is off, so no key can be bound to the boot state. Turn it on in the firmware."
            ),
            (
                needsSetup && lockout.hasOwnerPassword && !hasAnothersParent,
                "The TPM has an owner password, so no key can be loaded. \(ownerPasswordRemedy)"
            ),
            (
                needsSetup && lockout.hasOwnerPassword && hasAnothersParent,
                "The TPM has an owner password, so new keys go under another program's key at 0x81000001. \(ownerPasswordRemedy)"
            ),
            (
                needsSetup && !lockout.hasOwnerPassword,
                "The storage root key (SRK) is derived again by every process. \(step: .setUp) stores it, which is faster and keeps keys "
                    + "working if an owner password is set later."
            ),
            (
                diagnosis.endorsementCertificates.isEmpty && diagnosis.kind != "emulator",
                "The TPM holds no endorsement certificate. To attest, get one from its manufacturer, or put its endorsement key on "
                    + "the authority's allow-list."
            ),
        ]
        return findings.filter(\.0).map(\.1)
    }
}
