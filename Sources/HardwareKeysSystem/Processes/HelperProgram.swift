package import FoundationEssentials
import Glibc
import HardwareKeysEncoding

/// A program that answers one question, such as an askpass dialog or an approver.
package enum HelperProgram {
    /// Its standard output, or nil if it exits with a failure. Cancelling the task ends it.
    ///
    /// - Parameter input: Small enough to fit in a pipe.
    package static func answer(
        _ arguments: [String], input: Data = Data(), environment extra: [String: String] = [:]
    ) async throws -> Data? {
        let (child, output) = try start(arguments, input, extra)
        return try await withTaskCancellationHandler {
            try await offload {
                let answer = try output.readToEnd(limit: Limit.smallFile, "The helper program's answer")
                return child.wait() == 0 ? answer : nil
            }
        } onCancel: {
            child.signal(SIGTERM)
        }
    }

    /// Returning closes our copies of the child's ends, so that both sides see the other finish.
    private static func start(_ arguments: [String], _ input: Data, _ extra: [String: String]) throws -> (
        ChildProcess, File
    ) {
        let (question, answer) = (try File.pipe(), try File.pipe())
        try question.writing.write(input)
        let environment = ProcessInfo.processInfo.environment.merging(extra) { $1 }
        return (
            try ChildProcess(
                arguments, environment: environment, files: [question.reading, answer.writing, .standardError]),
            answer.reading
        )
    }
}
