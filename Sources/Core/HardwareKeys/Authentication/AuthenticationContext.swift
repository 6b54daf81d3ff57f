package import FoundationEssentials
import HardwareKeysEncoding
import HardwareKeysSystem
import Synchronization

/// Where PINs and approvals come from: the counterpart of `LAContext`.
///
/// Operations that run at the same time on one key share one prompt, and a wrong PIN costs them one try together.
public final class AuthenticationContext: Sendable {
    /// Asks someone for a PIN. Return nil if they cancel. When its task is cancelled, take the question away.
    public typealias Prompt = @Sendable (PINRequest) async throws -> PIN?
    /// Gets the approver's signature over a challenge. Return nil if they decline.
    public typealias Approver = @Sendable (ApprovalRequest) async throws -> P256Signature?

    private struct State {
        var givenPIN: PIN?
        /// With a given PIN: the PINs that keys have accepted or were made with, by wrapped key.
        var knownPINs: [Data: PIN] = [:]
        /// Once one key has refused the given PIN, it is tried on no further key.
        var givenPINWasRefused = false
        /// It was sent to hardware whose answer never came.
        var givenPINIsInDoubt = false
        /// For the next prompt, by wrapped key.
        var refusals: [Data: HardwareKeyError] = [:]
        /// By wrapped key, which differs after a change of PIN.
        var attempts: [Data: PINAttempt] = [:]
    }

    /// Who can be asked, and what holds for their answers.
    struct Terms: Sendable {
        var prompt: Prompt?
        var pinMemory = Duration.zero
        var touches: Touches?
        var approver: Approver?
        var approvalLifetime = Duration.seconds(60)
        /// Whether the system may show a dialog of its own.
        var mayAskSystem = true
        /// A key service's: `approver` passes every challenge on to the client, which has also prepared a new key's conditions.
        var relaysApprovals = false
        /// Whether a store must refuse, with `lockedOut`, the try that could lock the hardware.
        var sparesLastTry = false
        /// Whether its PIN has a security key's secret in it already.
        var presentsCombinedPIN = false
        /// A boot authority's approvals that count as if they were installed, such as a backup's or a service's client's.
        var bootApprovals: [Data] = []
    }

    /// The default. It has no PIN and no approver, so a key that needs one fails, and no try is spent. The system may still
    /// show a dialog of its own.
    public static let automatic = AuthenticationContext()
    /// Like ``automatic``, but nobody is ever asked.
    public static let nonInteractive = AuthenticationContext(Terms(mayAskSystem: false))

    let terms: Terms
    let questions: OpenQuestions
    private let state: Locked<State>
    /// The context whose PINs this one shares.
    private let origin: AuthenticationContext?

    /// Creates a context.
    ///
    /// - Parameters:
    ///   - pin: The PIN to present. Once a key has refused it, it goes only to keys that have accepted it.
    ///   - memory: How long a PIN that `prompt` gave and the key accepted is used without asking again.
    ///   - approvalLifetime: How long an approver has to answer, from one second to one hour.
    ///   - prompt: Asked for new PINs, and for existing ones when there is no `pin`.
    ///   - approver: Asked on each use of a key that has an approver.
    public convenience init(
        pin: PIN? = nil, remembering memory: Duration = .zero, approvalLifetime: Duration = .seconds(60),
        prompt: Prompt? = nil, approver: Approver? = nil
    ) {
        self.init(
            Terms(prompt: prompt, pinMemory: memory.bounded, approver: approver, approvalLifetime: approvalLifetime),
            state: State(givenPIN: pin))
    }

    package convenience init(relayingApprovalsTo client: Approver?, lifetime: Duration = .seconds(60)) {
        self.init(Terms(approver: client, approvalLifetime: lifetime, mayAskSystem: false, relaysApprovals: true))
    }

    private init(_ terms: Terms, state: State = State(), questions: OpenQuestions = OpenQuestions()) {
        var terms = terms
        terms.approvalLifetime = min(max(terms.approvalLifetime, .seconds(1)), .seconds(3600))
        (self.terms, self.state, self.questions, origin) = (terms, Locked(state), questions, nil)
    }

    /// The same context on other terms: what one of them learns or forgets, the other does too.
    private init(sharing other: AuthenticationContext, _ change: (inout Terms) -> Void) {
        var terms = other.terms
        change(&terms)
        (self.terms, state, questions, origin) = (terms, other.state, other.questions, other.origin ?? other)
    }

    /// The same context in all but its boot approvals.
    package convenience init(_ other: AuthenticationContext, bootApprovals: [Data]) {
        self.init(sharing: other) { $0.bootApprovals = bootApprovals }
    }

    /// The same context, with its questions put to the user in another place.
    package func asking(through prompt: @escaping Prompt, securityKey: any SecurityKey) -> AuthenticationContext {
        AuthenticationContext(sharing: self) {
            $0.prompt = prompt
            $0.touches?.token = securityKey
        }
    }

    /// A new context like this one, which also has a security key. Use it in this one's place.
    ///
    /// - Parameters:
    ///   - securityKey: Asked on each use of a key that requires one, and twice when such a key is made.
    ///   - memory: How long one touch serves for the same key. Remembering PINs has no bearing on this.
    public func using(_ securityKey: any SecurityKey, rememberingTouches memory: Duration = .zero)
        -> AuthenticationContext
    {
        var (terms, state) = (terms, state.withLock { $0 })
        (terms.touches, state.attempts) = (Touches(securityKey, remembering: memory), [:])
        return AuthenticationContext(terms, state: state)
    }

    /// Forgets every touch and PIN, given or remembered, and fails the operations that still wait for one, or for an approval.
    ///
    /// A prompt or approver that is being asked has its task cancelled, and its answer is ignored.
    public func invalidate() {
        let attempts = state.withLock { state in
            defer { state = State() }
            return state.attempts.values
        }
        for attempt in attempts { attempt.fail(Self.invalidation(.pinRequired)) }
        questions.withdrawAll()
        terms.touches?.forgetAll()
    }

    package var hasPrompt: Bool { terms.prompt != nil }
    package var hasApprover: Bool { terms.approver != nil }
    package var hasSecurityKey: Bool { terms.touches != nil }
    package var bootApprovals: [Data] { terms.bootApprovals }

    /// Asks the security key, unless the context has been invalidated since `round`.
    func touch<Answer: Sendable>(since round: Int, _ ask: @escaping @Sendable (Touches) async throws -> Answer)
        async throws -> Answer
    {
        guard let touches = terms.touches else {
            throw HardwareKeyError(
                .notApproved, "A security key is needed. Pass an AuthenticationContext that has one.")
        }
        return try await questions.ask(since: round, withdrawal: Self.invalidation(.notApproved)) {
            try await ask(touches)
        }
    }

    package func forgetTouch(for access: AccessControl) { terms.touches?.forget(access.securityKeyCredential) }

    static func invalidation(_ code: HardwareKeyError.Code) -> HardwareKeyError {
        HardwareKeyError(code, "The authentication context was invalidated. Try again.")
    }

    /// Drops a remembered PIN, so that the next use of the key asks again.
    package func forgetPIN(of wrappedKey: Data) {
        state.withLock { if $0.attempts[wrappedKey]?.acceptedAt != nil { $0.attempts[wrappedKey] = nil } }
    }

    /// Drops them all, and all touches. A given PIN stays.
    package func forgetRememberedPINs() {
        terms.touches?.forgetAll()
        state.withLock { $0.attempts = $0.attempts.filter { $0.value.acceptedAt == nil } }
    }

    /// A context that presents `pin` and shares this one's approver.
    package func presenting(_ pin: PIN?, sparingLastTry: Bool = false, isCombined: Bool = false)
        -> AuthenticationContext
    {
        var terms = terms
        (terms.prompt, terms.pinMemory, terms.presentsCombinedPIN) = (nil, .zero, isCombined)
        if sparingLastTry { terms.sparesLastTry = true }
        return AuthenticationContext(terms, state: State(givenPIN: pin), questions: questions)
    }

    package func newPIN(forKeyNamed name: String?, replacingThatOf key: StoredKey? = nil) async throws -> PIN {
        if !hasPrompt, let pin = state.withLock(\.givenPIN) { return pin }
        var request = PINRequest(
            keyName: name, publicKey: key?.publicKey?.p256, reason: "protect the key", isNew: true, previousFailure: nil
        )
        request.replacesPIN = key != nil
        return try await ask(request, since: questions.round)
    }

    func existingPIN(
        of wrappedKey: Data, _ request: PINRequest, since round: Int, beforeAsking: () async throws -> Void
    ) async throws
        -> PIN
    {
        if let given = try givenPIN(for: wrappedKey) { return given }
        if hasPrompt { try await beforeAsking() }
        return try await ask(request, since: round)
    }

    /// Throws if the given PIN has been refused, since nobody is asked for another.
    package func givenPIN(for wrappedKey: Data) throws -> PIN? {
        try state.withLock { state in
            if let known = state.knownPINs[wrappedKey] { return known }
            guard !state.givenPINWasRefused else {
                throw HardwareKeyError(
                    .pinRequired,
                    "The PIN given was wrong for a key, so it is tried on no other. Pass it again.")
            }
            guard !state.givenPINIsInDoubt else {
                throw HardwareKeyError(
                    .pinRequired,
                    "It is unknown whether the PIN given was right, so it is not tried again. Pass it again.")
            }
            return state.givenPIN
        }
    }

    /// Keeps a context with a given PIN from presenting it to a key that is known to have another, or to doubt it.
    package func learn(_ pin: PIN, of wrappedKey: Data) {
        state.withLock { state in
            state.refusals[wrappedKey] = nil
            if state.givenPIN != nil { state.knownPINs[wrappedKey] = pin }
        }
    }

    func learn(_ refusal: HardwareKeyError, by wrappedKey: Data) {
        state.withLock { ($0.refusals[wrappedKey], $0.givenPINWasRefused) = (refusal, $0.givenPIN != nil) }
    }

    func doubt(_ pin: PIN) { state.withLock { if $0.givenPIN == pin { $0.givenPINIsInDoubt = true } } }

    func knows(_ pin: PIN, of wrappedKey: Data) -> Bool { state.withLock { $0.knownPINs[wrappedKey] == pin } }

    func isGiven(_ pin: PIN) -> Bool { state.withLock { $0.givenPIN == pin } }

    func lastRefusal(by wrappedKey: Data) -> HardwareKeyError? { state.withLock { $0.refusals[wrappedKey] } }

    func joinAttempt(on wrappedKey: Data) -> PINAttempt {
        state.withLock { state in
            let current = state.attempts[wrappedKey].flatMap {
                isOpen($0, pinIsGiven: state.givenPIN != nil) ? $0 : nil
            }
            let attempt = current ?? PINAttempt()
            state.attempts[wrappedKey] = attempt
            attempt.users.add(1, ordering: .relaxed)
            return attempt
        }
    }

    func leave(_ attempt: PINAttempt, on wrappedKey: Data) {
        guard attempt.users.subtract(1, ordering: .relaxed).newValue == 0 else { return }
        discardIfSpent(on: wrappedKey)
        guard terms.pinMemory > .zero, attempt.acceptedAt != nil else { return }
        attempt.expiryTimer.withLock {
            $0 =
                $0
                ?? Alarm(after: terms.pinMemory) { [weak owner = origin ?? self] in
                    owner?.discardIfSpent(on: wrappedKey)
                }
        }
    }

    private func discardIfSpent(on wrappedKey: Data) {
        state.withLock { state in
            guard let attempt = state.attempts[wrappedKey], attempt.users.load(ordering: .relaxed) == 0 else { return }
            if attempt.isUndecided || !isOpen(attempt, pinIsGiven: state.givenPIN != nil) {
                state.attempts[wrappedKey] = nil
            }
        }
    }

    /// Whether an operation that starts now takes part in `attempt`, and so shares its outcome.
    private func isOpen(_ attempt: PINAttempt, pinIsGiven: Bool) -> Bool {
        if let acceptedAt = attempt.acceptedAt { return .now < acceptedAt + terms.pinMemory }
        guard let failure = attempt.failure else { return true }
        return pinIsGiven && failure.hardwareKeyCode == .wrongPIN
    }

    private func ask(_ request: PINRequest, since round: Int) async throws -> PIN {
        let key = request.keyName.map { "the key \($0.quoted)" } ?? "the key"
        guard let prompt = terms.prompt else {
            throw HardwareKeyError(
                .pinRequired, "A PIN is needed for \(key). Pass an AuthenticationContext that has a PIN or a prompt.")
        }
        guard
            let pin = try await questions.ask(
                since: round, withdrawal: Self.invalidation(.pinRequired), { try await prompt(request) })
        else {
            throw HardwareKeyError(.pinCancelled, "The PIN prompt for \(key) was cancelled. No try was spent.")
        }
        return pin
    }
}
