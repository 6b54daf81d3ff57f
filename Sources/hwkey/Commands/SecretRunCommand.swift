import FoundationEssentials
import Glibc
import HardwareKeys
import HardwareKeysEncoding
import HardwareKeysHome
import HardwareKeysSealedStorage
import HardwareKeysSystem
import HardwareKeysTPM2

extension Option {
    fileprivate static let wholeService = Option(
        "all", help: "Put each of the service's secrets into the variable of its name, but for those given as files.")
    fileprivate static let variable = Option(
        "env", "VAR=NAME", help: "Put the secret NAME into the variable VAR.", repeatable: true)
    fileprivate static let file = Option(
        "file", "VAR=NAME", help: "Put the secret NAME into a file in memory, and its path into VAR.", repeatable: true)
}

extension Command {
    static let runWithSecrets = Command(
        "secret run COMMAND [ARGUMENT…]", "Start a program with secrets in its environment.",
        details: "The exit status is the program's, or 127 if it is not found and 126 if it cannot start.",
        options: [.wholeService, .variable, .file, .service],
        example: "hwkey secret run --all --service app -- ./server --port 8080", run: runProgram)
}

extension Invocation {
    fileprivate func assignments(_ option: Option) throws -> [(variable: String, secret: String)] {
        try values(of: option).map { assignment in
            let parts = assignment.split(separator: "=", maxSplits: 1, omittingEmptySubsequences: false).map(
                String.init)
            guard parts.count == 2, !parts.contains("") else {
                throw HardwareKeyError.usage("Write --\(option.name) as VAR=NAME, where NAME names a secret.")
            }
            return (parts[0], parts[1])
        }
    }
}

private func runProgram(_ call: Invocation) async throws {
    let (chosen, chosenFiles) = (try call.assignments(.variable), try call.assignments(.file))
    guard call.has(.wholeService) || !chosen.isEmpty || !chosenFiles.isEmpty else {
        throw HardwareKeyError.usage("--env VAR=NAME is missing. Give that, --file VAR=NAME or --all.")
    }
    let keychain = try await call.keychain()
    // Of two values for one variable, the later counts.
    var variables: [(name: String, value: Data)] = []
    func pass(_ value: Data, of secret: String, in variable: String) throws {
        guard !value.contains(0) else {
            throw HardwareKeyError.usage(
                "The secret \(secret.quoted) holds a zero byte, which no variable can. Pass it with --file.")
        }
        guard !variable.utf8.contains(where: { $0 == 0 || $0 == UInt8(ascii: "=") }) else {
            throw HardwareKeyError.usage("No variable can be named \(variable.quoted). Use `hwkey secret rename`.")
        }
        variables.append((variable, value))
    }
    if call.has(.wholeService) {
        for (name, value) in try await call.allSecrets(in: keychain)
        where !chosenFiles.contains(where: { $0.secret == name }) {
            try pass(value.unprotectedData, of: name, in: name)
        }
    }
    for (variable, secret) in chosen { try pass(try await call.secret(secret, in: keychain), of: secret, in: variable) }
    var files: [MemoryFile] = []
    for (variable, secret) in chosenFiles {
        let file = try MemoryFile(holding: try await call.secret(secret, in: keychain))
        files.append(file)
        variables.append((variable, file.path.utf8Data))
    }
    try await call.home.tpm().close()  // Exit handlers do not run on exec.
    try become(call.operands, with: variables, files)
}

private func become(_ command: [String], with variables: [(name: String, value: Data)], _ files: [MemoryFile]) throws {
    Inheritance.prepareForExec()
    for (name, value) in variables {
        guard setenv(name, value.map(CChar.init(bitPattern:)) + [0], 1) == 0 else {
            throw Failure.system("set \(name.quoted)")
        }
    }
    for file in files { try file.keepOpenAcrossExec() }
    let (program, arguments) = (command.first ?? "", CStrings(command))
    let reason = withExtendedLifetime((arguments, files)) { execvp(program, arguments.pointers) < 0 ? errno : 0 }
    let hint =
        switch reason {
        case E2BIG: " A variable holds at most 128 KiB. Pass larger secrets with --file."
        case ENOENT where variables.contains { $0.name == "PATH" }: " It was looked for on the PATH among the secrets."
        default: ""
        }
    let code: HardwareKeyError.Code = reason == ENOENT ? .notFound : .systemFailure
    Console.report(HardwareKeyError(code, "Could not start \(program.quoted): \(Failure.describe(reason)).\(hint)"))
    exit(reason == ENOENT ? 127 : 126)
}
