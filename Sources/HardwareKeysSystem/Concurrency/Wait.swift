import Glibc
import HardwareKeysEncoding

/// One wait for another process. It has a deadline, and is announced if it takes long.
package struct Wait {
    /// For locked files and databases. Re-encrypting a large keychain holds it for a long time.
    package static let usualTimeout = Duration.seconds(120)
    package static let lockRemedy = "Nothing was changed. `lslocks` shows which process; try again when it is done."
    private static let quietTime = Duration.seconds(0.5)
    private static let announcer = Locked<(@Sendable (String) -> Void)?>(nil)

    package let timeout: Duration
    private let subject: String
    private var start = ContinuousClock.now
    private var isAnnounced = false

    /// - Parameter subject: Completes "Waiting for …".
    package init(for subject: String, timeout: Duration) {
        self.subject = subject
        self.timeout = timeout.bounded
    }

    /// For a program that has someone to tell.
    package static func announce(with say: @escaping @Sendable (String) -> Void) { announcer.withLock { $0 = say } }

    /// Between two tries for a lock. Backing off would make the longest waiter try least often.
    package static func pause() { usleep(UInt32.random(in: 200...1800)) }

    package mutating func restart() { (start, isAnnounced) = (.now, false) }

    /// When `goesOn` next has something to do.
    package var nextCheck: ContinuousClock.Instant { start + (isAnnounced ? timeout : min(timeout, Self.quietTime)) }

    /// False once the deadline has passed.
    package mutating func goesOn() -> Bool {
        let elapsed = ContinuousClock.now - start
        guard elapsed < timeout else { return false }
        if elapsed >= Self.quietTime, !isAnnounced {
            isAnnounced = true
            announce()
        }
        return true
    }

    /// For a call that blocks, and keeps to the timeout by itself.
    package func during<Value>(_ call: () -> Value) -> Value {
        let alarm = Alarm(after: Self.quietTime) { [self] in announce() }
        defer { alarm.cancel() }
        return call()
    }

    package func expiry(remedy: String) -> any Error {
        Failure.make(.system, "Gave up after waiting \(timeout.spoken) for \(subject). \(remedy)", ETIMEDOUT)
    }

    private func announce() { Self.announcer.withLock { $0 }?("Waiting up to \(timeout.spoken) for \(subject).") }
}

extension Error {
    package var isExpiredWait: Bool { errorNumber == ETIMEDOUT }
}
