import HardwareKeysTPM2Wire

/// Something that this library needs and a TPM may lack.
enum Shortcoming: Equatable {
    case p256
    case storageHierarchy
    case endorsementHierarchy
    case command(CommandCode)

    private static let update = "Look for a firmware update from the machine's manufacturer, or use another TPM."

    private static let startupFlags: UInt32 = 0x201  // TPM_PT_STARTUP_CLEAR
    private static let storageIsEnabled: UInt32 = 1 << 1
    private static let endorsementIsEnabled: UInt32 = 1 << 2
    /// Resource managers hide or do these themselves.
    private static let notAskedAbout: Set<CommandCode> = [
        .startup, .shutdown, .contextLoad, .contextSave, .flushContext,
    ]

    /// All that the TPM admits to.
    static func all(reading bus: Bus) throws -> [Shortcoming] {
        var found: [Shortcoming] = []
        if try !bus.curves().contains(TPMCurve.nistP256) { found.append(.p256) }
        let flags = try bus.property(startupFlags) ?? .max
        if flags & storageIsEnabled == 0 { found.append(.storageHierarchy) }
        if flags & endorsementIsEnabled == 0 { found.append(.endorsementHierarchy) }
        let offered = try bus.commands().union(notAskedAbout)
        return found + CommandCode.allCases.filter { !offered.contains($0) }.map(Shortcoming.command)
    }

    /// Whether no key at all can be made or used.
    var rulesOutKeys: Bool { [.p256, .storageHierarchy, .command(.load)].contains(self) }

    /// For programs.
    var name: String {
        switch self {
        case .p256: "p256"
        case .storageHierarchy: "storageHierarchy"
        case .endorsementHierarchy: "endorsementHierarchy"
        case .command(let command): "TPM2_" + command.name
        }
    }

    /// What follows from it, and the next step.
    var explanation: String {
        switch self {
        case .p256:
            "The TPM has no elliptic-curve keys on P-256, which all other keys rest on. \(Self.update)"
        case .storageHierarchy:
            "The TPM's storage hierarchy, under which keys are kept, is turned off. Turn it on in the firmware's "
                + "settings, and restart."
        case .endorsementHierarchy:
            "The TPM's endorsement hierarchy, which enrolling needs, is turned off. Turn it on in the firmware's "
                + "settings, and restart."
        case .command(let command):
            "The TPM lacks the command TPM2_\(command.name), which is needed for \(Self.purpose(of: command)). \(Self.update)"
        }
    }

    private static func purpose(of command: CommandCode) -> String {
        switch command {
        case .sign: "signing"
        case .ecdhZGen: "decrypting and key agreement"
        case .rsaDecrypt: "RSA signatures with PSS, SHA-384 or SHA-512"
        case .testParms: "keys that are not on P-256"
        case .unseal: "vaults"
        case .nvDefineSpace, .nvUndefineSpace, .nvIncrement, .policyNV: "revocable keys"
        case .hmac: "HMAC keys"
        case .hmacStart, .sequenceUpdate, .sequenceComplete: "the HMAC of more than 1 KiB"
        case .import: "imported and delivered keys"
        case .quote: "quotes"
        case .objectChangeAuth: "changing a PIN"
        case .evictControl: "storing the SRK"
        case .activateCredential, .certify, .nvRead, .nvReadPublic, .policySecret: "attestation"
        case .pcrRead, .policyPCR, .policyRestart: "boot states"
        case .policyAuthorize, .verifySignature: "boot authorities"
        case .policySigned, .contextLoad, .contextSave: "approvers"
        case .loadExternal: "boot authorities and approvers"
        case .policyAuthValue, .policyCommandCode, .policyOR: "boot states, boot authorities and approvers"
        case .hierarchyChangeAuth: "setting the lockout password"
        case .dictionaryAttackLockReset: "ending a lockout"
        case .getRandom: "random bytes"
        case .startup, .shutdown, .getCapability, .createPrimary, .create, .load, .readPublic, .startAuthSession,
            .flushContext:
            "any use of a key"
        }
    }
}
