package import Dispatch

/// Runs an actor on a thread of its own, so that its blocking calls never hold up Swift's cooperative pool.
package final class QueueExecutor: SerialExecutor {
    package let queue: DispatchQueue

    package init(label: String) { queue = DispatchQueue(label: label) }

    package func enqueue(_ job: consuming ExecutorJob) {
        let job = UnownedJob(job)
        queue.async { job.runSynchronously(on: self.asUnownedSerialExecutor()) }
    }

    package func checkIsolated() { dispatchPrecondition(condition: .onQueue(queue)) }
}

/// Runs blocking work off the cooperative pool.
package func offload<Value: Sendable>(_ work: @escaping @Sendable () throws -> Value) async throws -> Value {
    try await withCheckedThrowingContinuation { continuation in
        DispatchQueue(label: "hwkey.blocking").async { continuation.resume(with: Result(catching: work)) }
    }
}

extension Duration {
    /// Between zero and ten years, so that adding it to an instant cannot overflow.
    package var bounded: Duration { max(.zero, min(self, .seconds(315_360_000))) }
}
