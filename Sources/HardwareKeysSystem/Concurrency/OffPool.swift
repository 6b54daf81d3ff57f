import Dispatch

/// Gives each job a thread that is not one of Swift's few, so that it can block, and runs even when all of those do.
package final class OffPoolExecutor: TaskExecutor {
    package static let shared = OffPoolExecutor()

    package func enqueue(_ job: consuming ExecutorJob) {
        let job = UnownedJob(job)
        DispatchQueue(label: "hwkey.blocking").async { job.runSynchronously(on: self.asUnownedTaskExecutor()) }
    }
}

/// Runs blocking work off the cooperative pool, unless the task is cancelled. The work can check for that too.
package func offload<Value: Sendable>(_ work: @escaping @Sendable () throws -> Value) async throws -> Value {
    try await withTaskExecutorPreference(OffPoolExecutor.shared) {
        try Task.checkCancellation()
        return try work()
    }
}

/// For tidying up, and for what must be finished once it is begun.
package func ignoringCancellation<Value: Sendable>(_ work: @escaping @Sendable () async throws -> Value) async throws
    -> Value
{
    try await Task(executorPreference: OffPoolExecutor.shared, operation: work).value
}
