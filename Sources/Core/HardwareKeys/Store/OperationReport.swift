import HardwareKeysEncoding
import HardwareKeysSystem

/// What one call did, for logs and metrics. It never holds a secret, data, a message or the name of a keychain item.
public struct OperationReport: Sendable, CustomStringConvertible {
    /// Told of each call as it ends, on that call's own task. It must be quick, and may be called concurrently.
    public typealias Observer = @Sendable (OperationReport) -> Void

    /// Such as `sign`, `vault.unlock` or `keychain.read`. The names are few and fixed, and so fit for a metric's label.
    public let name: String
    /// The name of the key that was used, if it has one.
    public let keyName: String?
    /// How long the caller waited, for the hardware, for a turn, and for any prompt.
    public let duration: Duration
    /// The commands that went to the hardware, in order, such as `Load` and `Sign`.
    public let commands: [String]
    /// `ok`, `cancelled`, the name of an error code, or `otherError` for one that your own code threw.
    public let outcome: String

    /// One line with all of that.
    public var description: String {
        let subject = keyName.map { "\(name) \($0.quoted)" } ?? name
        let microseconds = Int(duration / .microseconds(1))
        return
            "\(subject): \(outcome) in \(Double(microseconds) / 1000) ms, commands: [\(commands.joined(separator: " "))]"
    }

    package static func outcome(of error: any Error) -> String {
        error is CancellationError ? "cancelled" : error.hardwareKeyCode?.description ?? "otherError"
    }
}

/// Collects the hardware's commands for the call that is being observed.
package final class OperationTrace: Sendable {
    /// It cannot be an argument: it passes through the public methods of stores that others write.
    @TaskLocal package static var current: OperationTrace?

    fileprivate let commands = Locked<[String]>([])

    package func note(command: String) { commands.withLock { $0.append(command) } }
}

extension HardwareKeyStore {
    /// Reports `body` to the observer, unless it is part of a call that is being reported already.
    package func observing<Value>(_ name: String, keyName: String? = nil, _ body: () async throws -> Value) async throws
        -> Value
    {
        guard let observer, OperationTrace.current == nil else { return try await body() }
        let (trace, start) = (OperationTrace(), ContinuousClock.now)
        var outcome = "ok"
        defer {
            let commands = trace.commands.withLock { $0 }
            observer(
                OperationReport(
                    name: name, keyName: keyName, duration: .now - start, commands: commands, outcome: outcome))
        }
        do {
            return try await OperationTrace.$current.withValue(trace, operation: body)
        } catch {
            outcome = OperationReport.outcome(of: error)
            throw error
        }
    }
}
