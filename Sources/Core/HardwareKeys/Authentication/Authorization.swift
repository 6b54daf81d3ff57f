public import FoundationEssentials
import HardwareKeysSystem

/// How a backend gets the PIN and the approval for one operation.
///
/// Ask only once the key is known to belong to this hardware, so that nobody is prompted in vain.
public struct Authorization: Sendable {
    /// One operation's share in its key's attempt, given up when the operation ends or else with the last reference.
    private final class Share: Sendable {
        let attempt: PINAttempt
        private let key: Locked<StoredKey?>

        init(in key: StoredKey) {
            attempt = key.authentication.joinAttempt(on: key.dataRepresentation)
            self.key = Locked(key)
        }

        deinit { giveUp() }

        func giveUp() {
            if let key = key.withLock({ $0.take() }) { key.authentication.leave(attempt, on: key.dataRepresentation) }
        }
    }

    private let key: StoredKey
    private let reason: String
    private let share: Share?
    private let round: Int
    /// One touch serves all of an operation.
    private let touched = Locked<SecurityKeySecret?>(nil)
    /// What the context gave, where the store got that combined with a security key's secret.
    private let uncombinedPIN = Locked<PIN?>(nil)
    private var needsTouch: Bool { accessControl.requiresSecurityKey && !key.authentication.terms.presentsCombinedPIN }
    private var attempt: PINAttempt? { share?.attempt }

    /// Takes PINs and approvals from the key's authentication context. Make one for each request that tests a store.
    ///
    /// - Parameters:
    ///   - key: The key to be used.
    ///   - reason: Completes "… in order to" in prompts.
    public init(for key: HardwareKey, reason: String = "use the key") { self.init(for: key.stored, reason: reason) }

    init(for key: StoredKey, reason: String) {
        self.key = key
        self.reason = reason
        round = key.authentication.questions.round
        // Joined at once, so that operations started together share a prompt however long they queue.
        let access = key.accessControl
        let takesPINFromContext =
            key.authentication.terms.presentsCombinedPIN ? access.has(.secret) : access.requiresPIN
        share = takesPINFromContext ? Share(in: key) : nil
    }

    func finish() { share?.giveUp() }

    /// Runs `body` with the key's PIN, or with nil if it has none. A security key's secret comes as part of it.
    ///
    /// Present the PIN once, and throw ``HardwareKeyError/Code/wrongPIN`` if the hardware refuses it.
    public func withPIN<Value>(_ body: (PIN?) async throws -> Value) async throws -> Value {
        try await withPIN(beforeAsking: {}, body)
    }

    /// - Parameter beforeAsking: Runs only if someone is about to be prompted, to spare them that during a lockout.
    package func withPIN<Value>(beforeAsking: () async throws -> Void, _ body: (PIN?) async throws -> Value)
        async throws -> Value
    {
        guard needsTouch else { return try await withContextsPIN(beforeAsking, body) }
        try await beforeAsking()
        let nothingMore: () async throws -> Void = {}
        return try await withContextsPIN(nothingMore) { pin in
            uncombinedPIN.withLock { $0 = pin }
            return try await body(try await combined(pin))
        }
    }

    /// What the store takes for `pin`.
    func combined(_ pin: PIN?) async throws -> PIN? {
        guard needsTouch else { return pin }
        if let secret = touched.withLock({ $0 }) { return try secret.combined(with: pin) }
        let (stored, purpose) = (accessControl.securityKeyCredential, "\(reason) (\(key.label))")
        let secret = try await key.authentication.touch(since: round) { try await $0.secret(of: stored, to: purpose) }
        touched.withLock { $0 = secret }
        return try secret.combined(with: pin)
    }

    private func asTheContextKnowsIt(_ pin: PIN?) -> PIN? { needsTouch ? uncombinedPIN.withLock { $0 } : pin }

    private func withContextsPIN<Value>(_ beforeAsking: () async throws -> Void, _ body: (PIN?) async throws -> Value)
        async throws -> Value
    {
        guard let attempt else { return try await body(nil) }
        let context = key.authentication
        let request = PINRequest(
            keyName: key.name, publicKey: key.publicKey?.p256, reason: reason, isNew: false,
            previousFailure: context.lastRefusal(by: key.dataRepresentation))
        return try await attempt.present {
            try await context.existingPIN(of: key.dataRepresentation, request, since: round) {
                try await beforeAsking()
                try await key.checkConditionsCanBeMet()
            }
        } to: { pin in
            do {
                let value = try await body(pin)
                context.learn(pin, of: key.dataRepresentation)
                return value
            } catch let error as HardwareKeyError where error.code == .wrongPIN {
                context.learn(error, by: key.dataRepresentation)
                throw error
            }
        }
    }

    /// Tells the context how `pin` fared, when `withPIN` had already thrown because its task was cancelled.
    package func noteLateFailure(_ error: any Error, of pin: PIN?) {
        guard let attempt, let pin = asTheContextKnowsIt(pin) else { return }
        attempt.note(error)
        guard let error = error as? HardwareKeyError, error.code == .wrongPIN else { return }
        let context = key.authentication
        let current = context.joinAttempt(on: key.dataRepresentation)
        if context.isGiven(pin) { current.fail(error) }
        context.leave(current, on: key.dataRepresentation)
        context.learn(error, by: key.dataRepresentation)
    }

    /// Whether the key has taken this PIN before, so that presenting it cannot cost a try.
    package func isAccepted(_ pin: PIN) -> Bool {
        guard let pin = asTheContextKnowsIt(pin) else { return true }
        return attempt?.acceptedAt != nil || key.authentication.knows(pin, of: key.dataRepresentation)
    }

    /// Keeps a PIN that may have cost a try from being presented again unless someone gives it again.
    package func noteUnknownFate(of pin: PIN) {
        if let pin = asTheContextKnowsIt(pin) { key.authentication.doubt(pin) }
    }

    package var accessControl: AccessControl { key.accessControl }
    package var bootApprovals: [Data] { key.authentication.bootApprovals }
    package var needsApproval: Bool { accessControl.has(.signed) }

    /// Whether the try that could lock the hardware must be refused.
    package var sparesLastTry: Bool { key.authentication.terms.sparesLastTry }

    /// How long the hardware should accept an answer to a challenge.
    public var approvalLifetime: Duration { key.authentication.terms.approvalLifetime }

    /// Gets the approver's signature over `challenge`, which is checked and in time.
    public func approval(of challenge: Data) async throws -> P256Signature {
        guard let signer = try accessControl.signers.first(where: { $0.kind == .approver }) else { throw noApprover }
        return try await approval(of: challenge, by: signer)
    }

    package func approval(of challenge: Data, by signer: Signer) async throws -> P256Signature {
        let terms = key.authentication.terms
        let condition = accessControl.all.first { $0.kind == signer.kind }
        guard let approver = terms.relaysApprovals ? terms.approver : try condition?.approver(for: key) else {
            throw noApprover
        }
        let request = ApprovalRequest(
            challenge: challenge, approver: signer.key, keyName: key.name, publicKey: key.publicKey?.p256,
            reason: reason, lifetime: approvalLifetime)
        let late = HardwareKeyError(
            signer.timeoutCode, "No approval came within \(request.lifetime.components.seconds) seconds. Try again.")
        let signature = try await key.authentication.questions.ask(
            since: round, withdrawal: AuthenticationContext.invalidation(.notApproved),
            deadline: (request.lifetime, late)
        ) { try await approver(request) }
        guard let signature else {
            throw HardwareKeyError(.notApproved, "The approver declined this use of the \(key.label).")
        }
        guard try signer.key.accepts(signature, for: challenge) else {
            throw HardwareKeyError(
                .notApproved,
                "The approval is not the approver's signature over this challenge. Each use needs a new one, by the "
                    + "approver that the \(key.label) was made with.")
        }
        return signature
    }

    private var noApprover: HardwareKeyError {
        HardwareKeyError(
            .notApproved, "The \(key.label) needs an approval. Pass an AuthenticationContext that has an approver.")
    }
}
