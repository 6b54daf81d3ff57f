import Dispatch
import HardwareKeysCrypto
import HardwareKeysSystem
import Synchronization

/// Streams through a `ChunkCipher` on two threads that take batches in turn, so that I/O and AES overlap.
final class ChunkPipeline: Sendable {
    private static let chunksPerBatch = 8

    private let direction: ChunkCipher.Direction
    private let key: SecretBuffer
    private let read: Vault.Reader
    private let write: Vault.Writer
    private let readTurns = [DispatchSemaphore(value: 0), DispatchSemaphore(value: 0)]
    private let writeTurns = [DispatchSemaphore(value: 0), DispatchSemaphore(value: 0)]
    private let hasInputEnded = Atomic(false)
    private let failure = Locked<(any Error)?>(nil)

    init(
        _ direction: ChunkCipher.Direction, key: SecretBuffer, read: @escaping Vault.Reader,
        write: @escaping Vault.Writer
    ) {
        self.direction = direction
        self.key = key
        self.read = read
        self.write = write
    }

    func run() async throws {
        readTurns[0].signal()
        writeTurns[0].signal()
        try await withTaskCancellationHandler {
            async let second: Void = offload { self.work(as: 1) }
            try await offload { self.work(as: 0) }
            try await second
        } onCancel: {
            fail(CancellationError())
        }
        if let error = failure.withLock({ $0 }) { throw error }
    }

    private var hasFailed: Bool { failure.withLock { $0 != nil } }

    private func fail(_ error: any Error) {
        failure.withLock { $0 = $0 ?? error }
        for turn in readTurns + writeTurns { turn.signal() }
    }

    private func work(as worker: Int) {
        do { try transformBatches(as: worker) } catch { fail(error) }
    }

    private func transformBatches(as worker: Int) throws {
        let cipher = try ChunkCipher(direction, key: key)
        let input = UnsafeMutableRawBufferPointer.allocate(
            byteCount: Self.chunksPerBatch * cipher.inputChunk, alignment: 64)
        let output = UnsafeMutableRawBufferPointer.allocate(
            byteCount: Self.chunksPerBatch * cipher.outputChunk, alignment: 64)
        var touched = 0
        defer {
            for buffer in [input, output] {
                UnsafeMutableRawBufferPointer(rebasing: buffer.prefix(touched)).wipe()
                buffer.deallocate()
            }
        }
        for batch in stride(from: UInt64(worker), to: .max, by: 2) {
            readTurns[worker].wait()
            guard !hasFailed, !hasInputEnded.load(ordering: .acquiring) else { return }
            // A read that throws may have filled any part.
            let touchedBefore = touched
            touched = input.count
            let count = try Vault.fill(input) { hasFailed ? 0 : try read($0) }
            touched = max(touchedBefore, count)
            let isLast = count < input.count
            hasInputEnded.store(isLast, ordering: .releasing)
            // A wrong key shows in the first batch. Its error should not wait for a read from a stalled pipe.
            if batch > 0 { readTurns[1 - worker].signal() }

            let written = try cipher.transform(
                .init(rebasing: input[..<count]), into: output, firstChunk: batch * UInt64(Self.chunksPerBatch),
                endsStream: isLast)
            if batch == 0 { readTurns[1 - worker].signal() }
            writeTurns[worker].wait()
            guard !hasFailed else { return }
            try write(.init(rebasing: output[..<written]))
            writeTurns[1 - worker].signal()
            if isLast { return }
        }
    }
}
