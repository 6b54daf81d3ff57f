package import HardwareKeysErrors

/// The state of a TPM, as ``TPM2KeyStore/diagnose()`` finds it.
public struct TPM2Diagnosis: Sendable, Codable {
    /// The TPM's manufacturer, such as `IFX` or `INTC`.
    public let manufacturer: String
    /// The manufacturer's name for the model.
    public let model: String
    /// The firmware version, as four numbers.
    public let firmwareVersion: String
    /// `chip`, `firmware`, `virtual` or `emulator`, going by what the TPM says of itself.
    public let kind: String
    /// The key pairs that it can make, such as `p256` and `rsa2048`.
    public let algorithms: [String]
    /// The active PCR banks, such as `sha256`.
    package let pcrBanks: [String]
    /// Wrong PINs and power cuts that count toward lockout now.
    public let failedTries: Int
    /// The count at which the TPM locks out.
    public let maximumTries: Int
    /// The running time after which one failed try is forgiven.
    package let forgivenessSeconds: Int
    /// The wait after a wrong lockout password.
    package let lockoutRecoverySeconds: Int
    /// While false, anyone who reaches the TPM can reset the count, and so guess PINs without limit.
    public let hasLockoutPassword: Bool
    /// Whether the owner hierarchy has a password.
    public let hasOwnerPassword: Bool
    /// Whether the endorsement hierarchy has a password.
    package let hasEndorsementPassword: Bool
    /// What is at 0x81000001: `standard`, `other`, `unfit` (a key that is not used as a parent) or `none`.
    package let storageRootKey: String
    /// The persistent handle of the storage root key (SRK), if it has one.
    package let standardParentHandle: UInt32?
    /// The kinds of endorsement keys that have a certificate, such as `rsa2048`.
    package let endorsementCertificates: [String]
    /// What the TPM lacks or has turned off: `p256`, `storageHierarchy`, `endorsementHierarchy`, or a command such as
    /// `TPM2_ECDH_ZGen`. Nil when nothing is missing. ``advice`` says what follows from each.
    public let missing: [String]?
    /// What deserves attention, each with its remedy.
    public package(set) var advice: [String] = []
    /// The same, with its next steps as data.
    package var explanations: [Explanation] = []
    /// Set if the TPM lacks something without which there are no keys at all.
    package var whyNoKeys: String?

    private enum CodingKeys: CodingKey {
        case manufacturer, model, firmwareVersion, kind, algorithms, pcrBanks, failedTries, maximumTries,
            forgivenessSeconds,
            lockoutRecoverySeconds
        case hasLockoutPassword, hasOwnerPassword, hasEndorsementPassword, storageRootKey, standardParentHandle
        case endorsementCertificates, missing, advice
    }
}
