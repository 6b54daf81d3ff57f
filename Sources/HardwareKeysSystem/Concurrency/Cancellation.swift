import Glibc

/// Tells blocking work that its task was cancelled.
package final class Cancellation: Sendable {
    fileprivate let hasHappened = Locked(false)

    /// How long work may block before it checks again.
    package var nextCheck: ContinuousClock.Instant { .now + .milliseconds(50) }

    package func check() throws {
        if hasHappened.withLock({ $0 }) { throw CancellationError() }
    }
}

/// Like `offload`, for work that can give up by itself. It returns only once the work has.
package func offloadWatchingCancellation<Value: Sendable>(_ work: @escaping @Sendable (Cancellation) throws -> Value)
    async throws -> Value
{
    let cancellation = Cancellation()
    return try await withTaskCancellationHandler {
        try await offload { try work(cancellation) }
    } onCancel: {
        cancellation.hasHappened.withLock { $0 = true }
    }
}

extension File {
    /// For input from a person, who may take any time.
    package func waitForInput(unless cancellation: Cancellation) throws {
        repeat { try cancellation.check() } while try !wait(for: POLLIN, until: cancellation.nextCheck)
    }
}
