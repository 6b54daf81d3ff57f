import FoundationEssentials
public import HardwareKeys
import HardwareKeysPrimitives
import HardwareKeysTPM2Wire

extension TPM2KeyStore {
    /// Reads the TPM's state. It changes nothing and spends no try.
    ///
    /// When the TPM cannot be reached, the error says why and what to do.
    public func diagnose() async throws -> TPM2Diagnosis { try await tpm.run { try $0.diagnose() } }

    /// Returns if `key` would work here and now, given its PIN and approval. It asks for neither and spends no try.
    public func checkUsable(_ key: HardwareKey) async throws {
        let wrapped = try WrappedKey(parsing: key.dataRepresentation)
        try await checkUsable(wrapped, approvals: try await installedApprovals(for: wrapped.accessControl))
        guard wrapped.countsTries else { return }
        let lockout = try await tpm.run { try Lockout(reading: $0.bus) }
        guard lockout.triesLeft > 0 else { throw Lockout.lockedOut(nil, state: lockout) }
    }

    package var locationSummary: String { endpoint.summary }
}

extension Workspace {
    private static let vendorStrings: ClosedRange<UInt32> = 0x106...0x109
    private static let firmwareVersions: ClosedRange<UInt32> = 0x10b...0x10c

    fileprivate func diagnose() throws -> TPM2Diagnosis {
        let properties = try bus.properties(TPMProperty.manufacturer...Self.firmwareVersions.upperBound)
        func text(_ range: ClosedRange<UInt32>) -> String {
            let bytes = range.flatMap { Data(bigEndian: properties[$0] ?? 0) }.filter { (0x20...0x7e).contains($0) }
            return String(decoding: bytes, as: UTF8.self).split(separator: " ").joined(separator: " ")
        }
        let (manufacturer, model) = (
            text(TPMProperty.manufacturer...TPMProperty.manufacturer), text(Self.vendorStrings)
        )
        let firmware = Self.firmwareVersions.map { properties[$0] ?? 0 }.map { "\($0 >> 16).\($0 & 0xffff)" }
        let banks = try bus.pcrBanks().filter { !$0.value.isEmpty }.keys.sorted()
        let lockout = try Lockout(reading: bus)
        let standardHandle = try standardParentHandle()
        let rootKey = try persistentParent(at: TPMHandle.storageRootKey) { _ in true }

        var diagnosis = TPM2Diagnosis(
            manufacturer: manufacturer, model: model, firmwareVersion: firmware.joined(separator: "."),
            kind: Self.kind(manufacturer, model),
            pcrBanks: banks.map { TPMAlgorithm.hashes[$0]?.rawValue.lowercased() ?? UInt32($0).hexLiteral },
            failedTries: lockout.failedTries, maximumTries: lockout.maximumTries,
            forgivenessSeconds: lockout.forgivenessSeconds, lockoutRecoverySeconds: lockout.recoverySeconds,
            hasLockoutPassword: lockout.hasLockoutPassword, hasOwnerPassword: lockout.hasOwnerPassword,
            hasEndorsementPassword: lockout.hasEndorsementPassword,
            storageRootKey: rootKey.map {
                standardHandle == TPMHandle.storageRootKey ? "standard" : $0.isFitParent ? "other" : "unfit"
            }
                ?? "none",
            standardParentHandle: standardHandle,
            endorsementCertificates: try EndorsementArea(self).certifiedProfiles.map(\.kind.rawValue))
        diagnosis.advice = Self.advice(on: diagnosis, lockout)
        return diagnosis
    }

    private static func kind(_ manufacturer: String, _ model: String) -> String {
        // Qualcomm's and Chromebooks' TPMs kept the vendor string of Microsoft's simulator.
        if model.hasPrefix("SW") || (model.hasPrefix("xCG") && manufacturer == "MSFT") { return "emulator" }
        if ["INTC", "AMD", "QCOM"].contains(manufacturer) || model.contains("Pluton") { return "firmware" }
        return ["MSFT", "GOOG", "AMZN", "VMW"].contains(manufacturer) ? "virtual" : "chip"
    }

    private static func advice(on diagnosis: TPM2Diagnosis, _ lockout: Lockout) -> [String] {
        let hasParent = diagnosis.standardParentHandle != nil || diagnosis.storageRootKey == "other"
        let findings: [(Bool, String)] = [
            (diagnosis.kind == "emulator", "This TPM is software. Whoever can read its state has the keys."),
            (lockout.triesLeft == 0, "The TPM is locked out, so keys with a PIN do not work. \(lockout.remedy)"),
            (
                !lockout.hasLockoutPassword,
                "The lockout password is empty, so anyone who can reach the TPM can reset the counter and guess PINs without "
                    + "limit. Set one with `tpm2_changeauth -c lockout file:PASSWORD_FILE`, and keep it off this machine."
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
                !hasParent && lockout.hasOwnerPassword,
                "The TPM has an owner password, so no key can be loaded. \(ownerPasswordRemedy)"
            ),
            (
                !hasParent && !lockout.hasOwnerPassword,
                "The parent key is derived anew by every process. `hwkey setup` stores it, which is faster and keeps keys "
                    + "working if an owner password is set later."
            ),
            (
                diagnosis.endorsementCertificates.isEmpty && diagnosis.kind != "emulator",
                "The TPM holds no endorsement certificate. To attest, put its endorsement key on the authority's allow-list."
            ),
        ]
        return findings.filter(\.0).map(\.1)
    }
}
