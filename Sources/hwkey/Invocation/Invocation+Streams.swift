import FoundationEssentials
import Glibc
import HardwareKeys
import HardwareKeysEncoding
import HardwareKeysSystem
import Synchronization

/// What a command reads and writes.
extension Invocation {
    func input(_ path: String?) throws -> File {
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
}
