import FoundationEssentials
import Glibc
import HardwareKeys
import HardwareKeysCrypto
import HardwareKeysEncoding
import HardwareKeysHome
import HardwareKeysSealedStorage
import HardwareKeysSystem
import HardwareKeysTPM2

extension Option {
    fileprivate static let service = Option(
        "service", "SERVICE", help: "The group that the secret is in; default by default.")
    fileprivate static let all = Option("all", help: "List every service.")
    fileprivate static let variable = Option(
        "env", "VAR=NAME", help: "Put the secret NAME into the variable VAR.", required: true, repeatable: true)
}

extension Command {
    static let secretCommands = [
        Command(
            "secret set NAME [FILE]", "Store a secret of up to 16 MiB.",
            details:
                "A file or pipe is stored byte for byte, a final newline included. A terminal is asked without echo.",
            options: [.service], example: "hwkey secret set token", run: setSecret),
        Command("secret get NAME", "Write a secret.", options: [.service, .output], example: "hwkey secret get token") {
            call in
            try call.output(.secret).finish(with: try await call.secret(call.name, in: try await call.keychain()))
        },
        Command(
            "secret list", "List the secrets.", options: [.service, .all, .json], example: "hwkey secret list --all",
            run: listSecrets),
        Command("secret delete NAME", "Delete a secret.", options: [.service], example: "hwkey secret delete token") {
            call in
            guard try await call.keychain()?.remove(call.name) == true else { throw call.missingSecret(call.name) }
        },
        Command(
            "secret run COMMAND [ARGUMENT…]", "Start a program with secrets in its environment.",
            details: "The exit status is the program's, or 127 if it is not found and 126 if it cannot start.",
            options: [.variable, .service],
            example: "hwkey secret run --env API_TOKEN=token -- ./server --port 8080", run: runWithSecrets),
        Command("secret prune", "Delete the items that are damaged.", example: "hwkey secret prune") { call in
            Console.say("Damaged items deleted: \(try await call.keychain()?.removeDamagedItems() ?? 0).")
        },
    ]
}

extension Invocation {
    private var service: String { self[.service] ?? "default" }

    func keychain(of vault: Vault) async throws -> Keychain {
        try await home.keychain(service: service, vault: vault)
    }

    /// Nil when there is no vault, which reading never creates.
    fileprivate func keychain() async throws -> Keychain? {
        guard let vault = try await existingVault() else { return nil }
        return try await keychain(of: vault)
    }

    fileprivate func secret(_ name: String, in keychain: Keychain?) async throws -> Data {
        guard let value = try await keychain?.data(for: name) else { throw missingSecret(name) }
        return value
    }

    fileprivate func missingSecret(_ name: String) -> HardwareKeyError {
        HardwareKeyError(
            .notFound,
            "There is no secret \(name.quoted) in the service \(service.quoted) of \(home.folder.filePath.quoted). See `hwkey secret list --all`."
        )
    }
}

private func setSecret(_ call: Invocation) async throws {
    try Limit.checkName(call.name, "name")
    let input = try call.secretInput(call.operand(1), "FILE")
    let value: Data
    if input.isTerminal {
        let nothing = HardwareKeyError.usage("No value was given, so nothing was stored.")
        guard
            let typed = try await Console.askSecret(
                "Value of \(call.name.quoted)", allowsSeveralLines: true, unavailable: nothing),
            typed.count > 0
        else { throw nothing }
        value = typed.exposed
    } else {
        value = try input.readToEnd(limit: Limit.keychainValue, "The value")
    }
    let keychain = try await call.keychain(of: try await call.vaultCreatedIfMissing())
    // An empty pipe usually means that the program before it failed.
    if value.isEmpty, input === File.standardInput, try await keychain.data(for: call.name)?.isEmpty == false {
        throw HardwareKeyError.usage(
            "Standard input was empty, so the secret was left as it is. To empty it, give /dev/null as FILE.")
    }
    try await keychain.set(value, for: call.name)
    if value.isEmpty { call.warnOfEmptyInput(call.operand(1), "the secret \(call.name.quoted) is now empty") }
}

private func listSecrets(_ call: Invocation) async throws {
    let keychain = try await call.keychain()
    let items = try await (call.has(.all) ? keychain?.itemsOfAllServices() : keychain?.items()) ?? []
    try call.report(items) { isTerminal in
        guard isTerminal else { return bareList(of: items, call) }
        guard !items.isEmpty else { return ["No secrets here. `hwkey secret set NAME` stores one."] }
        return table(
            [["SERVICE", "NAME", "MODIFIED"]]
                + items.map { [$0.service.escaped, $0.name.escaped, $0.modified.formatted(.iso8601)] })
    }
}

private func bareList(of items: [Keychain.Item], _ call: Invocation) -> [String] {
    guard call.has(.all) else {
        call.warnIfAmbiguous(items.map(\.name))
        return items.map(\.name)
    }
    call.warnIfAmbiguous(items.flatMap { [$0.service, $0.name] }, separators: "\n\r\t")
    return items.map { "\($0.service)\t\($0.name)" }
}

private func runWithSecrets(_ call: Invocation) async throws {
    let keychain = try await call.keychain()
    var variables: [(name: String, value: Data)] = []
    for assignment in call.values(of: .variable) {
        let parts = assignment.split(separator: "=", maxSplits: 1, omittingEmptySubsequences: false).map(String.init)
        guard parts.count == 2, !parts.contains("") else {
            throw HardwareKeyError.usage("Write --env as VAR=NAME, where NAME names a secret.")
        }
        let value = try await call.secret(parts[1], in: keychain)
        guard !value.contains(0) else {
            throw HardwareKeyError.usage(
                "The secret \(parts[1].quoted) holds a zero byte, which no variable can. Use `hwkey secret get -o`.")
        }
        variables.append((parts[0], value))
    }
    try await call.home.tpm().close()  // Exit handlers do not run on exec.
    Inheritance.prepareForExec()
    for (name, value) in variables {
        guard setenv(name, value.map(CChar.init(bitPattern:)) + [0], 1) == 0 else {
            throw Failure.system("set \(name.quoted)")
        }
    }
    let arguments = CStrings(call.operands)
    let reason = withExtendedLifetime(arguments) { execvp(call.name, arguments.pointers) < 0 ? errno : 0 }
    let hint = reason == E2BIG ? " A variable holds at most 128 KiB." : ""
    Console.say("hwkey: Could not start \(call.name.quoted): \(Failure.describe(reason)).\(hint)")
    exit(reason == ENOENT ? 127 : 126)
}
