import FoundationEssentials
import HardwareKeys
import HardwareKeysPrimitives
import HardwareKeysSealedStorage
import HardwareKeysTPM2

extension Option {
    fileprivate static let ownerPasswordFile = Option(
        "owner-password-file", "FILE", help: "Read the TPM's owner password from a file instead of asking.")
}

extension Command {
    static let machineCommands = [
        Command(
            "doctor", "Examine the TPM and the stored keys, and say what to mend.",
            details: "It changes nothing and spends no PIN try.",
            options: [.json], example: "hwkey doctor", run: doctor),
        Command(
            "setup", "Store the standard parent key in the TPM.",
            details: "Keys then load faster, and work even if an owner password is set later. Nothing is ever evicted.",
            options: [.ownerPasswordFile, .json], example: "hwkey setup", run: setUp),
    ]
}

extension Invocation {
    /// Why the key would not work here and now.
    func problem(using key: () async throws -> HardwareKey) async -> String? {
        do {
            try await store.checkUsable(try await key())
            return nil
        } catch {
            return "\(error)"
        }
    }
}

private struct DoctorReport: Encodable {
    struct Entry: Encodable {
        let name: String
        let usable: Bool
        let problem: String?

        init(_ name: String, problem: String?) { (self.name, usable, self.problem) = (name, problem == nil, problem) }
    }

    let location: String
    let home: String
    var reachable = false
    var problem: String?
    var tpm: TPM2Diagnosis?
    var keys: [Entry] = []
    var vault: Entry?

    var lines: [String] {
        var rows = [["TPM", location.escaped + (reachable ? "" : ": not reachable")], ["Home", home.escaped]]
        guard let tpm else { return table(rows) }
        func password(_ isSet: Bool) -> String { isSet ? "set" : "empty" }
        let parent =
            tpm.standardParentHandle.map { "standard key stored at \($0.hexLiteral)" } ?? "standard key not stored"
        let occupant = [
            "other": "; new keys go under another key at 0x81000001",
            "unfit": "; the key at 0x81000001 is not fit to be one",
        ]
        rows += [
            ["Manufacturer", "\(tpm.manufacturer) \(tpm.model), firmware \(tpm.firmwareVersion)"], ["Kind", tpm.kind],
            ["PCR banks", tpm.pcrBanks.joined(separator: ", ")],
            [
                "Lockout counter",
                "\(tpm.failedTries) of \(tpm.maximumTries); one is forgiven every \(tpm.forgivenessSeconds) s",
            ],
            [
                "Lockout password",
                "\(password(tpm.hasLockoutPassword)); a wrong one blocks it for \(tpm.lockoutRecoverySeconds) s",
            ],
            ["Owner password", password(tpm.hasOwnerPassword)],
            ["Parent key", parent + (occupant[tpm.storageRootKey] ?? "")],
            [
                "Endorsement certificate",
                tpm.endorsementCertificates.isEmpty ? "none" : tpm.endorsementCertificates.joined(separator: ", "),
            ],
        ]
        let entries = keys.map { ("Key \($0.name.quoted)", $0) } + (vault.map { [("Vault", $0)] } ?? [])
        rows += entries.map { [$0, $1.problem.map { "not usable. \($0)" } ?? "usable"] }
        return table(rows) + tpm.advice.map { "\n* " + $0 }
    }
}

private func doctor(_ call: Invocation) async throws {
    var report = DoctorReport(location: call.store.locationSummary, home: call.home.folder.filePath)
    do {
        (report.tpm, report.reachable) = (try await call.store.diagnose(), true)
    } catch {
        report.problem = "\(error)"
        try call.report(report) { _ in report.lines }
        throw error
    }
    for (name, key) in try await call.home.keys().allKeys() {
        report.keys.append(.init(name, problem: await call.problem(using: key.get)))
    }
    if try [call.vaultFile, call.keychainFile].contains(where: { try FileSystem.exists($0.filePath) }) {
        report.vault = .init("vault", problem: await call.problem { try await call.vault().hardwareKey() })
    }
    try call.report(report) { _ in report.lines }
}

private func setUp(_ call: Invocation) async throws {
    let setup = try await call.store.setUp {
        if let path = call[.ownerPasswordFile] {
            return try PIN(reading: try call.secretInput(path, "--owner-password-file"))
        }
        let unavailable = HardwareKeyError(.ownerPasswordRequired, "There is no way to ask.")
        return try? await Console.askSecret("The TPM's owner password", unavailable: unavailable).map(PIN.init(bytes:))
    }
    let place =
        setup.handle.hexLiteral
        + (setup.handle == 0x8100_0001 ? "" : ", because 0x81000001 holds another key, which was left alone")
    Console.say(
        setup.isNew ? "Stored the standard parent key at \(place)." : "The standard parent key is already at \(place).")
    try call.report(setup) { _ in [] }
}
