/// Where a home keeps what, within its folder.
enum HomePath {
    static let vault = "vault"
    static let keychain = "keychain.sqlite"
    static let registry = "registry.sqlite"
    static let keys = "keys"
    static let approvals = "boot-approvals"
    static let bootHistory = "boot-history"
    static let attestation = "attestation"
    static let enrollment = attestation + "/enrollment"
    static let attestedKeys = attestation + "/keys"
    static let counters = attestation + "/counters"
    static let restoreJournal = "unfinished-restore"
}
