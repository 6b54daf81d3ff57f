/// The library's messages name its API. For people at a shell, this puts commands and options in its place.
package enum Hints {
    package static let replacements = [
        ("`.device`", "`--tpm device`"),
        ("`.emulator(at:)`", "`--tpm emulator`"),
        ("`AgeIdentity.encode(_:)`", "`hwkey age-identity NAME`"),
        ("`AttestationAuthority.create(at:trusting:)`", "`hwkey authority init`"),
        ("`BootApproval(of:by:)`", "`hwkey boot approve`"),
        ("`BootApprovalDirectory.install(_:)`", "`hwkey boot install`"),
        ("`Home(at:)`", "--home"),
        ("`KeyDirectory.names()`", "`hwkey key list`"),
        ("`Vault.recover(with:)`", "`hwkey vault recover`"),
        ("`allow(endorsementKeys:)`", "`hwkey authority allow`"),
        ("`approver(command:)`", "--approver-command"),
        ("`createVault()`", "`hwkey vault create`"),
        ("`diagnose()`", "`hwkey doctor`"),
        ("`endorsementPublicKey()`", "`hwkey enroll endorsement-key`"),
        ("`enrollmentRequest()`", "`hwkey enroll request`"),
        ("`enrollmentRequest(certificate:)`", "`hwkey enroll request --ek-certificate`"),
        ("`issue(_:)`", "`hwkey authority issue`"),
        ("`makeRecoveryCode()`", "`hwkey vault recovery-code`"),
        ("`ownerPassword:`", "--owner-password-file"),
        ("`removeDamagedItems()`", "`hwkey secret prune`"),
        ("`requiresPIN: true`", "--pin"),
        ("`rotate()`", "`hwkey vault rotate`"),
        ("`setUp()`", "`hwkey setup`"),
    ]

    package static func forShell(_ message: String) -> String {
        guard message.contains("`") else { return message }
        return replacements.reduce(message) { $0.replacing($1.0, with: $1.1) }
    }

    package static func forShell(_ error: any Error) -> String { forShell("\(error)") }
}
