import FoundationEssentials
import HardwareKeys
import HardwareKeysCrypto
import HardwareKeysEncoding
import HardwareKeysHome
import HardwareKeysProgram
import HardwareKeysSealedStorage
import HardwareKeysSystem
import HardwareKeysTPM2

extension Option {
    fileprivate static let replaceCode = Option("replace", help: "End the present code, and start a new data key.")
}

extension Command {
    static let vaultCommands = [
        Command(
            "vault create", "Create the vault, with conditions for unlocking it.",
            details:
                "On a terminal it shows the recovery code. Elsewhere, a vault that is bound to PCRs or revocable needs --recovery-code-file or --no-recovery-code.",
            options: Option.access + Option.recovery + [.ownerPasswordFile, .ifMissing, .json],
            example: "hwkey vault create --pcrs 7 --recovery-code-file code.txt",
            run: createVault),
        Command(
            "vault status", "Show the vault's conditions, and whether it can be unlocked or recovered.",
            options: [.json],
            example: "hwkey vault status", run: showVault),
        Command(
            "vault recovery-code", "Print a new recovery code, once.",
            details: "A vault that has a code needs --replace.",
            options: [.output, .replaceCode, .ifMissing, .json], example: "hwkey vault recovery-code",
            run: makeRecoveryCode),
        Command(
            "vault check-code", "Check a recovery code against the vault.",
            details: "It needs no TPM and no PIN, and changes nothing.", options: [.codeFile],
            example: "hwkey vault check-code"
        ) { call in
            try await call.home.requiredVault { .nonInteractive }.checkRecoveryCode(try await call.recoveryCode())
            Console.say("This code opens the vault.")
        },
        Command(
            "vault recover", "Bind the vault to this TPM with its recovery code.",
            details:
                "Its conditions stay, with a new PIN and the PCRs' present values. Those given are added. It gets a new data key.",
            options: [.codeFile] + Option.changedAccess, example: "hwkey vault recover --code-file code.txt --pcrs 7",
            run: recoverVault),
        Command(
            "vault rotate", "Make a new hardware key and data key, and re-encrypt the keychain.",
            details:
                "Older sealed files and the recovery code still work. Conditions given are added to the vault's.",
            options: Option.changedAccess, example: "hwkey vault rotate --pin", run: rotateVault),
    ]
}

func announceCreation(of vault: Vault) async throws {
    let status = try await vault.status()
    Console.say(
        "Created the vault. Access control: \(status.accessControl)."
            + (status.hasRecoveryCode
                ? "" : " It has no recovery code yet, so it dies with this TPM: run `hwkey vault recovery-code`."))
}

func announceRecovery(of vault: Vault) async throws {
    let access = try await vault.status().accessControl
    _ = access.bootState?.warningOfWeakRegisters()
    Console.say("Recovered the vault; its recovery code stays the same. Back up again. Access control: \(access).")
}

func warnOfLostKey(named name: String) {
    Console.warn("the key \(name.quoted) is lost: it belongs to another or a cleared TPM. Create a new one.")
}

private func createVault(_ call: Invocation) async throws {
    let (home, access) = (try call.interactiveHome, try await call.accessControl())
    do {
        try await announceCreation(
            of: try await home.createVault(accessControl: access, recovery: try call.recoveryPlan(forNewVault: true)))
        try call.report(changed: true)
    } catch  where call.has(.ifMissing) && error.hardwareKeyCode == .alreadyExists {
        guard let vault = try await home.vault(requiring: access) else { throw error }
        try await ignoringPassingObstacles(vault.checkUsable)
        guard let path = call[.newCodeFile], try await !vault.status().hasRecoveryCode else {
            Console.say(
                "The vault exists already."
                    + (call.has(.newCodeFile) ? " It has a recovery code, so none was written." : ""))
            return try call.report(changed: false)
        }
        try await vault.makeRecoveryCode(replacing: false, by: try call.codeDelivery(to: path))
        Console.say("The vault exists already, and had no recovery code. Its new one is in \(path.quoted).")
        try call.report(changed: true)
    }
}

private func makeRecoveryCode(_ call: Invocation) async throws {
    guard !call.has(.ifMissing) || !call.has(.replaceCode) else {
        throw HardwareKeyError.usage("Give either --if-missing or --replace.")
    }
    let (delivery, vault) = (try call.codeDelivery(to: call[.output] ?? "-"), try await call.vault())
    let hadCode = try await vault.status().hasRecoveryCode
    if hadCode, call.has(.ifMissing) {
        Console.say("The vault has a recovery code already.")
        return try call.report(changed: false)
    }
    do {
        try await vault.makeRecoveryCode(replacing: call.has(.replaceCode), by: delivery)
    } catch  where error.hardwareKeyCode != .alreadyExists {
        throw error.reworded { "No new recovery code is in force. \($0)" }
    }
    Console.say("\(Invocation.adviceOnCode) Back up now, since older backups do not know this code.")
    if hadCode { try await reencryptKeychain(of: vault, call) }
    try call.report(changed: true)
}

private func showVault(_ call: Invocation) async throws {
    struct Report: Encodable {
        let generation: Int
        let access: AccessReport
        let form: String
        let hasRecoveryCode: Bool
        let hasExposedRecoveryCode: Bool
        let usable: Bool
        let problem: String?
        /// Nil when none is running.
        let session: String?
    }
    let vault = try await call.vault()
    let status = try await vault.status()
    let failure = await Checkup.find("vault") { try await vault.checkUsable() }
        .problem
    let problem = failure.map(\.inShell)
    let outlook = failure.flatMap { Vault.outlook(after: $0, hasRecoveryCode: status.hasRecoveryCode) }
    let report = Report(
        generation: status.generation, access: AccessReport(status.accessControl),
        form: status.form.description, hasRecoveryCode: status.hasRecoveryCode,
        hasExposedRecoveryCode: status.hasExposedRecoveryCode,
        usable: problem == nil, problem: problem,
        session: (try? await call.home.sessionStatus()).map { $0.isUnlocked ? "unlocked" : "locked" })
    try call.report(report) { _ in
        table(
            [
                ["Record", call.home.vaultFile.filePath.escaped], ["Generation", String(status.generation)],
                ["Rests on", status.form.description], ["Access", status.accessControl.description],
                [
                    "Recovery code",
                    status.hasExposedRecoveryCode
                        ? "yes, but its point has been shown; see `hwkey doctor`"
                        : status.hasRecoveryCode ? "yes" : "none; `hwkey vault recovery-code` makes one",
                ],
                [
                    "Usable here",
                    problem.map { "no. \($0) \(outlook?.inShell ?? "")".trimmed }
                        ?? "yes",
                ],
            ] + (report.session.map { [["Session", $0]] } ?? []))
    }
}

private func recoverVault(_ call: Invocation) async throws {
    let vault = try await call.vaultToRebind()
    let code = try await call.recoveryCode()
    let before = try await vault.status().accessControl
    let rebinding = try await vault.recover(
        with: code, try await call.conditionChange(), recovery: try call.recoveryPlan(forNewVault: false))
    try await vault.finish(rebinding)
    try await announceRecovery(of: vault)
    if before.isRevocable { Console.say(rebinding.effectOnOlderCopies) }
    for name in await lostKeys(in: call.home.keys) { warnOfLostKey(named: name) }
    try await reencryptKeychain(of: vault, call)
}

/// The vault is recovered by now, so a key that cannot be examined is left to `hwkey doctor`.
private func lostKeys(in keys: KeyDirectory) async -> [String] {
    var lost: [String] = []
    for name in (try? await keys.names()) ?? [] {
        guard let key = try? await keys.storedKey(named: name) else { continue }
        do {
            try await key.checkUsable()
        } catch {
            if error.hardwareKeyCode == .foreignKey { lost.append(name) }
        }
    }
    return lost
}

private func rotateVault(_ call: Invocation) async throws {
    let vault = try await call.vaultToRebind()
    _ = try await call.keychain(of: vault)  // Refuses one of a newer release before anything changes.
    let before = try await vault.status().accessControl
    let rebinding = try await vault.rotate(
        try await call.conditionChange(), recovery: try call.recoveryPlan(forNewVault: false))
    try await vault.finish(rebinding)
    if before.isRevocable { Console.say(rebinding.effectOnOlderCopies) }
    try await reencryptKeychain(of: vault, call)
    Console.say("Rotated the vault. Back up again. Access control: \(try await vault.status().accessControl).")
}

private func reencryptKeychain(of vault: Vault, _ call: Invocation) async throws {
    let progress = Progress("Re-encrypting")
    defer { progress.clear() }
    do {
        try await call.keychain(of: vault).reencrypt(progress: progress.show(items:of:))
    } catch {
        throw error.reworded {
            "The vault has its new data key, but the keychain stays under the old one until its next change. \($0)"
        }
    }
}
