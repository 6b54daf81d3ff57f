import HardwareKeysTPM2Wire

/// Something that this library needs and a TPM may lack.
enum Shortcoming: Equatable {
    case p256
    case storageHierarchy
    case endorsementHierarchy
    case command(CommandCode)

    private static let update = "Look for a firmware update from the machine's maker, or use another TPM."

    /// What follows from it, and the next step.
    var explanation: String {
        switch self {
        case .p256:
            "The TPM has no elliptic-curve keys on P-256, the only kind that works here. \(Self.update)"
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
        case .ecdhZGen: "decrypting, key agreement and vaults"
        case .objectChangeAuth: "changing a PIN"
        case .evictControl: "storing the parent key"
        case .activateCredential, .certify, .nvRead, .nvReadPublic, .policySecret: "attestation"
        case .pcrRead, .policyPCR, .policyRestart: "boot states"
        case .policyAuthorize, .verifySignature: "boot authorities"
        case .policySigned, .contextLoad, .contextSave: "approvers"
        case .loadExternal: "boot authorities and approvers"
        case .policyAuthValue, .policyCommandCode, .policyOR: "boot states, boot authorities and approvers"
        default: "any use of a key"
        }
    }
}
