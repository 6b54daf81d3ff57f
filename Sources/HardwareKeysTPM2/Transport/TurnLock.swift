import CHardwareKeysSystem
import FoundationEssentials
import Glibc
import HardwareKeys
import HardwareKeysEncoding
import HardwareKeysSystem

/// One process's turn on a TPM that has no resource manager. The kernel ends the turn if the process dies.
final class TurnLock {
    /// The bytes of the file that are locked.
    private enum Region: off_t {
        /// Held while waiting for `turn`, so that whoever gives up a turn queues behind the waiter.
        case queue
        case turn
        /// Shared by all who have a saved session waiting for an approval.
        case parking
    }

    /// The bytes of the file that record what a killed process may have left in the TPM.
    enum Leftover: off_t { case loaded, savedSessions }

    let file: File
    private let path: String

    init(path: String, timeout: Duration, for caller: Caller) throws {
        self.path = path
        file = try Self.open(path)
        let deadline = ContinuousClock.now + timeout
        try acquire(.queue, by: deadline, for: caller)
        defer { release(.queue) }
        try acquire(.turn, by: deadline, for: caller)
    }

    deinit { release(.turn) }

    var hasWaiters: Bool { hwk_byte_is_locked(file.descriptor, Region.queue.rawValue) == 1 }
    var hasParkedSessions: Bool { hwk_byte_is_locked(file.descriptor, Region.parking.rawValue) == 1 }

    /// Keeps other processes from sweeping saved sessions for as long as the result is open.
    func protectSavedSessions() throws -> File {
        let guardian = try Self.open(path)
        guard hwk_lock_byte(guardian.descriptor, Region.parking.rawValue, Int16(F_RDLCK)) == 0 else {
            throw Failure.system("lock \(path.quoted)")
        }
        self[.savedSessions] = true
        return guardian
    }

    /// Best effort: without the record, leftovers are still swept when the TPM runs out of room.
    subscript(leftover: Leftover) -> Bool {
        get {
            var byte: UInt8 = 0
            return pread(file.descriptor, &byte, 1, leftover.rawValue) == 1 && byte != 0
        }
        set { _ = pwrite(file.descriptor, [UInt8(newValue ? 1 : 0)], 1, leftover.rawValue) }
    }

    private static func open(_ path: String) throws -> File {
        // All users of one TPM share the file, and Linux refuses O_CREAT on another user's file in /tmp.
        let created = Glibc.open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0o600)
        if created >= 0 {
            if path.hasPrefix("/tmp/hwkey-"), FileSystem.folder(of: path) == "/tmp" { fchmod(created, 0o666) }
            return File(owning: created, name: path.quoted)
        }
        guard errno == EEXIST else { throw Failure.system("create \(path.quoted)") }
        let file = try File(opening: path, flags: O_RDWR | O_NOFOLLOW | O_NONBLOCK)
        var status = stat()
        guard fstat(file.descriptor, &status) == 0, status.st_nlink == 1, let size = file.size, size <= 2 else {
            throw HardwareKeyError(.storageFailure, "\(path.quoted) is not a lock file of this library. Remove it.")
        }
        return file
    }

    private func acquire(_ region: Region, by deadline: ContinuousClock.Instant, for caller: Caller) throws {
        while hwk_lock_byte(file.descriptor, region.rawValue, Int16(F_WRLCK)) != 0 {
            guard [EAGAIN, EACCES, EINTR].contains(errno) else { throw Failure.system("lock \(path.quoted)") }
            try caller.checkStillWaiting()
            guard .now < deadline else {
                throw HardwareKeyError(
                    .timedOut, "Another process holds the TPM and does not let go. `fuser \(path.escaped)` shows which."
                )
            }
            usleep(region == .turn ? 1000 : 4000)
        }
    }

    private func release(_ region: Region) { hwk_lock_byte(file.descriptor, region.rawValue, Int16(F_UNLCK)) }
}
