import FoundationEssentials
import Glibc
import HardwareKeys
import HardwareKeysEncoding
import HardwareKeysSystem
import Synchronization

/// What a command reads and writes.
extension Invocation {
    func input(_ path: String?) throws -> File {
        let file = try open(path)
        try refuseIfEmptiedByRedirection(file)
        if !has(.output), file.size != nil, file.isSameFile(as: .standardOutput) {
            Console.warn("the input, \(file.name), is also the output.")
        }
        return file
    }

    /// For a command that writes while it reads, and would never reach the end of its own output.
    func streams(_ path: String?, _ content: Output.Content) throws -> (input: File, output: Output) {
        let (input, output) = (try open(path), try output(content))
        try refuseIfEmptiedByRedirection(input)
        guard input.size == nil || !input.isSameFile(as: output.file) else {
            throw HardwareKeyError.usage("The input, \(input.name), is also the output. Give -o FILE instead.")
        }
        return (input, output)
    }

    /// An empty pipe usually means that the program before it failed. /dev/null by name is meant.
    func warnOfEmptyInput(_ path: String?, _ consequence: String) {
        guard path != "/dev/null" else { return }
        Console.warn("the input was empty, so \(consequence). Check the program or file that it came from.")
    }

    /// Names go down a pipe as they are, though some cannot be told apart there.
    func warnIfAmbiguous(_ names: [String], separators: String = "\n\r") {
        guard let name = names.first(where: { $0.utf8.contains(where: separators.utf8.contains) }) else { return }
        Console.warn("\(name.quoted) looks like two names in this list. --json keeps them apart.")
    }

    private func refuseIfEmptiedByRedirection(_ input: File) throws {
        guard input.size == 0, input.isSameFile(as: .standardOutput) else { return }
        throw HardwareKeyError.usage(
            "The input, \(input.name), is also the output, and is empty: the shell empties a file after > before the "
                + "command starts. Restore it, and give -o FILE instead.")
    }

    private func open(_ path: String?) throws -> File {
        if let path, path != "-" { return try File(opening: path) }
        guard !hasUsedStandardInput.exchange(true, ordering: .relaxed) else {
            throw HardwareKeyError.usage("Standard input can stand for only one file. Name the others.")
        }
        return .standardInput
    }

    /// For a file of secrets. Someone may have given the secret itself, so the error does not repeat it.
    func secretInput(_ path: String?, _ subject: String) throws -> File {
        do {
            return try input(path)
        } catch let error as HardwareKeyError where error.backendStatus == UInt32(ENOENT) {
            throw HardwareKeyError(
                .storageFailure,
                "Could not open \(subject): No such file. Give a file's path; a secret is never an argument.")
        }
    }

    func contents(_ path: String?, limit: Int = Limit.smallFile, _ subject: String) throws -> Data {
        try input(path).readToEnd(limit: limit, subject)
    }

    func output(_ content: Output.Content) throws -> Output { try Output(path: self[.output], content) }

    /// Writes `value` as JSON if that was asked for, and `text` otherwise.
    func report(_ value: some Encodable, _ text: (_ isTerminal: Bool) throws -> [String]) throws {
        let output = try output(.text)
        guard has(.json) else {
            return try output.finish(with: try text(output.showsOnTerminal).map { $0 + "\n" }.joined().utf8Data)
        }
        try output.finish(line: try JSON.terminalSafeText(value))
    }

    /// For a command that has nothing else to report.
    func report(changed: Bool) throws {
        if has(.json) {
            try File.standardOutput.write(try (JSON.terminalSafeText(["changed": changed]) + "\n").utf8Data)
        }
    }
}
