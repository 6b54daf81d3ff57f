package import FoundationEssentials
import Glibc
import HardwareKeysEncoding

/// A program that answers one question, such as an askpass dialog or an approver.
package enum HelperProgram {
    /// Its standard output, or nil if it exits with a failure. Cancelling the task ends it, and is no answer.
    ///
    /// - Parameters:
    ///   - input: Small enough to fit in a pipe.
    ///   - changes: To the environment; nil removes a variable.
    package static func answer(
        _ arguments: [String], input: Data = Data(), environment changes: [String: String?] = [:]
    ) async throws -> Data? {
        try Task.checkCancellation()
        let (child, output) = try start(arguments, input, changes)
        return try await offloadWatchingCancellation { cancellation in
            do {
                let answer = try readAnswer(from: output, cancellation)
                while child.wait(until: cancellation.nextCheck) == nil { try cancellation.check() }
                return child.wait() == 0 ? answer : nil
            } catch {
                child.terminate()
                throw error
            }
        }
    }

    private static func readAnswer(from output: File, _ cancellation: Cancellation) throws -> Data {
        // One buffer, since growing would leave copies of a PIN behind.
        var (answer, length) = (Data(count: Limit.smallFile + 1), 0)
        while true {
            try output.waitForInput(unless: cancellation)
            let count = try answer.withUnsafeMutableBytes { try output.read(into: .init(rebasing: $0[length...])) }
            guard count > 0 else { return answer.prefix(length) }
            length += count
            try Limit.check(length, atMost: Limit.smallFile, "The helper program's answer")
        }
    }

    /// Returning closes our copies of the child's ends, so that both sides see the other finish.
    private static func start(_ arguments: [String], _ input: Data, _ changes: [String: String?]) throws -> (
        ChildProcess, File
    ) {
        let (question, answer) = (try File.pipe(), try File.pipe())
        try question.writing.write(input)
        var environment = Inheritance.environment
        for (name, value) in changes { environment[name] = value }
        let child = try ChildProcess(
            arguments, environment: environment, files: [question.reading, answer.writing, .standardError],
            inOwnGroup: !isInForeground)
        return (child, answer.reading)
    }

    /// Only the terminal's foreground group may ask on it, so there a helper stays in ours.
    private static var isInForeground: Bool {
        guard let terminal = try? File(opening: "/dev/tty") else { return false }
        return withExtendedLifetime(terminal) { tcgetpgrp(terminal.descriptor) == getpgrp() }
    }
}
