import FoundationEssentials
import HardwareKeys
import HardwareKeysEncoding
import HardwareKeysHome
import HardwareKeysKit
import HardwareKeysPresenceClient
import HardwareKeysProgram
import HardwareKeysService
import HardwareKeysSystem
import HardwareKeysTPM2

func doctor(_ call: Invocation) async throws {
    guard !call.has(.metrics) || !call.has(.json) else {
        throw HardwareKeyError.usage("Give either --metrics or --json.")
    }
    let checkup = await call.home.checkup(asAfterReboot: true)
    // It succeeds whatever it finds, so that no script keeps the last good figures.
    if call.has(.metrics) {
        return try call.output(.text).finish(
            with: Metrics(checkup, certificates: await call.home.certificateExpiries()).text.utf8Data)
    }
    var report = try DoctorReport(checkup, of: call.home)
    // It is no failure by itself. A key that needs it is listed as not usable.
    report.presence = .init(await Checkup.find("presence service", PresenceClient().checkIsReady))
    try call.report(report) { _ in report.lines }
    if let failure = checkup.failure { throw failure }
}

private struct DoctorReport: Encodable {
    struct Entry: Encodable {
        let name: String
        let usable: Bool
        let problem: String?

        init(_ finding: Checkup.Finding) {
            name = finding.name
            usable = finding.problem == nil
            problem = finding.problem.map(\.inShell)
        }

        var verdict: String { problem.map { "not usable. \($0)" } ?? "usable" }
    }

    let location: String
    let home: String
    let reachable: Bool
    let problem: String?
    let model: TPM2Model?
    private(set) var tpm: TPM2Diagnosis?
    let keys: [Entry]
    let certificates: [Entry]
    let vault: Entry?
    let keychain: Entry?
    var presence: Entry?
    let unusedCounters: [UInt32]?
    let warnings: [String]

    init(_ checkup: Checkup, of home: Home) throws {
        location = try home.keyService?.locationSummary ?? home.tpm().locationSummary
        self.home = home.folder.filePath
        reachable = checkup.isReachable
        problem = checkup.tpmProblem.map(\.inShell)
        model = checkup.model
        tpm = checkup.diagnosis
        keys = checkup.keys.map(Entry.init)
        certificates = checkup.certificates.map(Entry.init)
        vault = checkup.vault.map(Entry.init)
        keychain = checkup.keychain.map(Entry.init)
        unusedCounters = checkup.unusedCounters.isEmpty ? nil : checkup.unusedCounters
        warnings = checkup.warnings.map(\.inShell)
        tpm?.advice = checkup.diagnosis?.explanations.map(\.inShell) ?? []
    }

    var lines: [String] {
        var rows = [["TPM", location.escaped + (reachable ? "" : ": not examined")], ["Home", home.escaped]]
        if let model { rows += [["Manufacturer", model.summary], ["Kind", model.kind]] }
        if let tpm { rows += Self.rows(of: tpm) }
        if let presence { rows.append(["User presence", presence.verdict]) }
        rows += keys.map { ["Key \($0.name.quoted)", $0.verdict] }
        rows += certificates.map { [$0.name.prefix(1).uppercased() + $0.name.dropFirst(), $0.verdict] }
        if let vault { rows.append(["Vault", vault.verdict]) }
        if let keychain { rows.append(["Keychain", keychain.verdict]) }
        return table(rows) + ((tpm?.advice ?? []) + warnings).map { "\n* " + $0 }
    }

    private static func rows(of tpm: TPM2Diagnosis) -> [[String]] {
        func password(_ isSet: Bool) -> String { isSet ? "set" : "empty" }
        func list(_ names: [String]) -> String { names.isEmpty ? "none" : names.joined(separator: ", ") }
        let parent =
            tpm.standardParentHandle.map { "persistent at \($0.hexLiteral)" } ?? "not persistent"
        let occupant =
            ["other", "unfit"].contains(tpm.storageRootKey) ? "; another program's key is at 0x81000001" : ""
        let rows = [
            ["Key types", list(tpm.algorithms)],
            ["PCR banks", list(tpm.pcrBanks)],
            [
                "Dictionary-attack lockout",
                "\(tpm.failedTries) of \(tpm.maximumTries); one is forgiven every \(tpm.forgivenessSeconds) s",
            ],
            [
                "Lockout password",
                "\(password(tpm.hasLockoutPassword)); a wrong one blocks it for \(tpm.lockoutRecoverySeconds) s",
            ],
            ["Owner password", password(tpm.hasOwnerPassword)],
            ["Storage root key", parent + occupant],
            ["Endorsement certificate", list(tpm.endorsementCertificates)],
        ]
        return rows + (tpm.missing.map { [["Missing", list($0)]] } ?? [])
    }
}

extension TPM2Model {
    var summary: String { "\(manufacturer) \(model), firmware \(firmwareVersion)" }
}
