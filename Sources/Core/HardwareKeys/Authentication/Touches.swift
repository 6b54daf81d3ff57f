import FoundationEssentials
import HardwareKeysSystem

/// A context's security key, and the touches that it was told to remember. Its copies share those.
struct Touches: Sendable {
    var token: any SecurityKey
    private let memory: Duration
    private let remembered = Locked<[Data: (secret: SecurityKeySecret, until: ContinuousClock.Instant, timer: Alarm)]>(
        [:])
    /// One person touches one thing at a time.
    private let gate = Gate()

    init(_ token: any SecurityKey, remembering memory: Duration) { (self.token, self.memory) = (token, memory.bounded) }

    func enroll(to purpose: String) async throws -> (SecurityKeySecret, stored: Data) {
        try await gate.pass { try await SecurityKeySecret.enroll(with: token, to: purpose) }
    }

    func secret(of stored: Data, to purpose: String) async throws -> SecurityKeySecret {
        try await gate.pass {
            if let known = remembered.withLock({ $0[stored] }), .now < known.until { return known.secret }
            let secret = try await SecurityKeySecret.obtain(stored, from: token, to: purpose)
            guard memory > .zero, !Task.isCancelled else { return secret }
            let timer = Alarm(after: memory) { [weak remembered] in remembered?.withLock { $0[stored] = nil } }
            remembered.withLock { $0.updateValue((secret, .now + memory, timer), forKey: stored) }?.timer.cancel()
            return secret
        }
    }

    func forget(_ stored: Data) { remembered.withLock { $0[stored] = nil } }
    func forgetAll() { remembered.withLock { $0 = [:] } }
}
