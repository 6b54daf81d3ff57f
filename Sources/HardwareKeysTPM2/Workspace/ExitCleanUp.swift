import Dispatch
import Glibc
import HardwareKeysPrimitives

/// Flushes what open connections have loaded when the process exits.
enum ExitCleanUp {
    private static let connected = Locked<[ObjectIdentifier: TPMActor]>([:])

    private static let registration: Void = {
        // Exit handlers run in reverse, so OpenSSL must register its own first: ours may wait for an operation to end.
        _ = try? Hash.sha256.digest([UInt8]())
        atexit {
            let flushes = DispatchGroup()
            for actor in connected.withLock({ Array($0.values) }) {
                actor.executor.queue.async(group: flushes) { actor.assumeIsolated { $0.release() } }
            }
            _ = flushes.wait(timeout: .now() + 2)
        }
    }()

    static func add(_ actor: TPMActor) {
        registration
        connected.withLock { $0[ObjectIdentifier(actor)] = actor }
    }

    static func remove(_ actor: TPMActor) { connected.withLock { $0[ObjectIdentifier(actor)] = nil } }
}
