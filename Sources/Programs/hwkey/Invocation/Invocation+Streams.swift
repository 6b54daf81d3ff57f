import FoundationEssentials
import Glibc
import HardwareKeys
import HardwareKeysEncoding
import HardwareKeysHome
import HardwareKeysSystem
import Synchronization

/// What a command reads and writes.
extension Invocation {
    /// - Parameter mayBeReplaced: Whether -o may name it, because nothing is lost with it.
    func input(_ path: String?, mayBeReplaced: Bool = false) throws -> File {
        let file = try open(path)
        try refuseIfEmptiedByRedirection(file)
        guard file.size != nil else { return file }
        let target = self[.output] ?? "-"
        guard
            target == "-"
                ? !file.isSameFile(as: .standardOutput) : !isOutput(FileStamp(file)) || !Destination.isStream(target)
        else {
            throw HardwareKeyError.usage("The input, \(file.name), is also the output. Give -o FILE instead.")
        }
        if !mayBeReplaced { try refuseIfOutput(FileStamp(file), named: file.name) }
        return file
    }

    func isOutput(_ file: FileStamp?) -> Bool {
        guard let target = self[.output], target != "-" else { return false }
        return file?.isSameFile(as: FileStamp(path: target)) == true
    }

    func refuseIfOutput(_ input: FileStamp?, named name: String) throws {
        guard isOutput(input) else { return }
        throw HardwareKeyError.usage(
            "-o names an input, \(name), which the result would replace for good. Name another file.")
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

    func output(_ content: Output.Content, mayReplacePrivateKey: Bool = false) throws -> Output {
        if let path = self[.output], path != "-" { try home.checkIsNotItsOwn(path) }
        return try Output(path: self[.output], content, mayReplacePrivateKey: mayReplacePrivateKey)
    }

    /// Writes `value` as JSON if that was asked for, and `text` otherwise.
    func report(_ value: some Encodable, _ text: (_ isTerminal: Bool) throws -> [String]) throws {
        let output = try output(.text)
        guard has(.json) else {
            return try output.finish(with: try text(output.isTerminal).map { $0 + "\n" }.joined().utf8Data)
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
