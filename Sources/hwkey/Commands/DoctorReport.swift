import HardwareKeysEncoding
import HardwareKeysTPM2

struct DoctorReport: Encodable {
    struct Entry: Encodable {
        let name: String
        let usable: Bool
        let problem: String?

        init(_ name: String, problem: (any Error)?) {
            self.name = name
            usable = problem == nil
            self.problem = problem.map { "\($0)" }
        }

        fileprivate var verdict: String { problem.map { "not usable. \($0)" } ?? "usable" }
    }

    let location: String
    let home: String
    var reachable = false
    var problem: String?
    /// Known even of a TPM that tells nothing else.
    var model: TPM2Model?
    var tpm: TPM2Diagnosis?
    var keys: [Entry] = []
    var vault: Entry?
    var keychain: Entry?
    /// About what is stored. `tpm.advice` is about the TPM.
    var warnings: [String] = []

    var lines: [String] {
        var rows = [["TPM", location.escaped + (reachable ? "" : ": not examined")], ["Home", home.escaped]]
        if let model { rows += [["Manufacturer", model.summary], ["Kind", model.kind]] }
        if let tpm { rows += Self.rows(of: tpm) }
        rows += keys.map { ["Key \($0.name.quoted)", $0.verdict] }
        if let vault { rows.append(["Vault", vault.verdict]) }
        if let keychain { rows.append(["Keychain", keychain.verdict]) }
        return table(rows) + ((tpm?.advice ?? []) + warnings).map { "\n* " + $0 }
    }

    private static func rows(of tpm: TPM2Diagnosis) -> [[String]] {
        func password(_ isSet: Bool) -> String { isSet ? "set" : "empty" }
        func list(_ names: [String]) -> String { names.isEmpty ? "none" : names.joined(separator: ", ") }
        let parent =
            tpm.standardParentHandle.map { "standard key stored at \($0.hexLiteral)" } ?? "standard key not stored"
        let occupant =
            ["other", "unfit"].contains(tpm.storageRootKey) ? "; another program's key is at 0x81000001" : ""
        let rows = [
            ["PCR banks", list(tpm.pcrBanks)],
            [
                "Lockout counter",
                "\(tpm.failedTries) of \(tpm.maximumTries); one is forgiven every \(tpm.forgivenessSeconds) s",
            ],
            [
                "Lockout password",
                "\(password(tpm.hasLockoutPassword)); a wrong one blocks it for \(tpm.lockoutRecoverySeconds) s",
            ],
            ["Owner password", password(tpm.hasOwnerPassword)],
            ["Parent key", parent + occupant],
            ["Endorsement certificate", list(tpm.endorsementCertificates)],
        ]
        return rows + (tpm.missing.map { [["Missing", list($0)]] } ?? [])
    }
}

extension TPM2Model {
    var summary: String { "\(manufacturer) \(model), firmware \(firmwareVersion)" }
}
