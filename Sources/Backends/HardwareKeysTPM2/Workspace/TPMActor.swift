import Dispatch
import FoundationEssentials
import HardwareKeys
import HardwareKeysCrypto
import HardwareKeysSystem
import HardwareKeysTPM2Wire

/// Runs operations one at a time on a thread of its own, recovers from faults, and lets go of an idle TPM.
actor TPMActor {
    private static let turnLength = Duration.milliseconds(100)
    private static let tickLength = DispatchTimeInterval.milliseconds(50)

    nonisolated let executor = QueueExecutor(label: "hwkey.tpm")
    nonisolated var unownedExecutor: UnownedSerialExecutor { executor.asUnownedSerialExecutor() }

    private let endpoint: Endpoint
    let timeout: Duration
    private nonisolated let currentIdleTime: Locked<Duration>
    private let observer: Bus.Observer?
    /// Outlasts the connections.
    private let lostParents = Locked<Set<Data>>([])
    private var connection: Connection?
    private var parked: ParkedSession?
    private var lastUse = ContinuousClock.now
    private var lastTimeout: (at: ContinuousClock.Instant, error: HardwareKeyError)?
    private nonisolated let currentlyUsesSavedContexts = Locked(true)
    private var hasBeenIdle = false
    private var isTicking = false
    private var contextGap = ContextGap()
    private var lastRenewal = ContinuousClock.now

    init(endpoint: Endpoint, timeout: Duration, idleTime: Duration, observer: Bus.Observer? = nil) {
        self.endpoint = endpoint
        self.timeout = timeout
        currentIdleTime = Locked(idleTime)
        self.observer = observer
    }

    nonisolated var usesSavedContexts: Bool {
        get { currentlyUsesSavedContexts.withLock { $0 } }
        set { currentlyUsesSavedContexts.withLock { $0 = newValue } }
    }

    nonisolated var idleTime: Duration {
        get { currentIdleTime.withLock { $0 } }
        set { currentIdleTime.withLock { $0 = newValue } }
    }

    /// Another actor for the same TPM, which has a connection of its own.
    nonisolated func sibling() -> TPMActor {
        let sibling = TPMActor(endpoint: endpoint, timeout: timeout, idleTime: idleTime, observer: observer)
        sibling.usesSavedContexts = usesSavedContexts
        return sibling
    }

    /// Runs `operation`, and after a fault runs it again from a clean start if `repetition` allows.
    ///
    /// A cancelled task returns at once. No TPM can be interrupted, so an operation that has begun runs on.
    ///
    /// - Parameter unheard: Gets the operation's error if the task had gone by then.
    nonisolated func run<Value: Sendable>(
        repeating repetition: Repetition, unheard: @escaping @Sendable (any Error) -> Void = { _ in },
        _ operation: @escaping @Sendable (Workspace) throws -> Value
    ) async throws -> Value {
        try await onQueue(unheard: unheard) { actor, caller in
            try actor.perform(for: caller, repeating: repetition) { try operation($0.workspace) }
        }
    }

    /// Starts the session that an approval will be for, and returns its nonce. Only one can be pending.
    nonisolated func beginApproval(for key: WrappedKey) async throws -> Data {
        try await onQueue { actor, caller in
            try actor.perform(for: caller, repeating: .safe) { connection in
                let workspace = connection.workspace
                let nonceByteCount = try key.accessControl.signers.map(\.nonceByteCount).reduce(32, min)
                let session = try workspace.startSession(.policy, saltedTo: key.parent, nonceByteCount: nonceByteCount)
                try workspace.prove(session)
                let nonce = try workspace.esys.nonce(of: session.handle)
                actor.parked = try ParkedSession(session, on: connection)
                return nonce
            }
        }
    }

    /// Runs `operation` with the approved session as the workspace's policy session. A fault loses that session.
    nonisolated func runApproved<Value: Sendable>(
        unheard: @escaping @Sendable (any Error) -> Void, _ operation: @escaping @Sendable (Workspace) throws -> Value
    ) async throws -> Value {
        try await onQueue(unheard: unheard) { actor, caller in
            try actor.perform(for: caller, repeating: .never) { connection in
                let workspace = connection.workspace
                try workspace.flush(&workspace.policySession)
                guard let parked = actor.parked.take() else {
                    throw HardwareKeyError.connectionLost("it was reset while the approval was pending")
                }
                workspace.policySession = try parked.resume(in: workspace)
                return try operation(workspace)
            }
        }
    }

    /// Flushes the pending session, if it is still there. A cancelled task does not wait for that.
    nonisolated func endApproval() async {
        try? await onQueue { actor, _ in actor.flushParkedSession() }
    }

    /// Returns once the work that was queued before it has ended, whether or not anyone still waits for that.
    func finishQueuedWork() {}

    /// Flushes everything. The next operation connects again.
    func release() {
        if case .loaded = parked, (try? connection?.workspace.flushAll()) != nil { return }
        disconnect(trustingLedger: true)
    }

    private nonisolated func onQueue<Value: Sendable>(
        unheard: @escaping @Sendable (any Error) -> Void = { _ in },
        _ work: @escaping @Sendable (isolated TPMActor, Caller) throws -> Value
    ) async throws -> Value {
        let trace = OperationTrace.current
        return try await executor.run(unheard: unheard) { caller in
            try OperationTrace.$current.withValue(trace) { try self.assumeIsolated { try work($0, caller) } }
        }
    }

    private func flushParkedSession() {
        guard let session = parked.take() else { return }
        if case .loaded(let session) = session, (try? connection?.workspace.esys.flush(session.handle)) != nil {
            return
        }
        if connection == nil { connection = try? Connection(to: endpoint, timeout: timeout, for: Caller()) }
        var isConnectionSound = true
        if case .saved = session, let workspace = connection?.workspace {
            do {
                try LibraryContext.asThreadDefault { try workspace.esys.flush(session.resume(in: workspace).handle) }
            } catch {
                isConnectionSound = false
            }
        }
        _ = consume session
        // If that failed, closing sweeps the session, once no other approval is pending.
        disconnect(trustingLedger: isConnectionSound)
    }

    private func perform<Value>(
        for caller: Caller, repeating repetition: Repetition, _ operation: (Connection) throws -> Value
    ) throws
        -> Value
    {
        // A hundred operations queued on a dead TPM should not each wait out the timeout.
        if let lastTimeout, caller.arrivedAt < lastTimeout.at { throw lastTimeout.error }
        defer { operationEnded() }
        var attemptsLeft = repetition.attempts
        while true {
            try caller.checkStillWaiting()
            do {
                // tpm2-tss 3 makes some of its keys and ciphers in the default context, whose providers may call a TPM.
                return try LibraryContext.asThreadDefault { try operation(try connect(for: caller)) }
            } catch let refusal as Refusal {
                throw refusal.error
            } catch is CancellationError {
                throw CancellationError()
            } catch {
                if connection == nil, endpoint == .unnamed { throw error }
                let failure = HardwareKeyError(fault: error, in: connection?.workspace.bus.lastRefused)
                if failure.code == .timedOut {
                    abandonConnection(after: failure)
                    throw failure
                }
                let wasCounted = (error as? ResponseCode)?.matches(ResponseCode.authFail) ?? false
                let mayHaveSpentTry = wasCounted || connection?.workspace.mayHaveSpentTry == true
                disconnect(trustingLedger: false)
                attemptsLeft -= 1
                if mayHaveSpentTry || attemptsLeft == 0 { throw failure }
            }
        }
    }

    /// Cleaning up on a TPM that has stopped answering must not wait out the whole timeout again.
    private func abandonConnection(after failure: HardwareKeyError) {
        connection?.workspace.bus.timeout = min(timeout, .milliseconds(500))
        disconnect(trustingLedger: false)
        lastTimeout = (.now, failure)
    }

    private func connect(for caller: Caller) throws -> Connection {
        let current = try connection ?? Connection(to: endpoint, timeout: timeout, for: caller)
        if connection == nil { ExitCleanUp.add(self) }
        current.workspace.savedContexts = usesSavedContexts ? current.savedContexts : nil
        connection = current
        current.workspace.mayHaveSpentTry = false
        current.workspace.caller = caller
        current.workspace.lostParents = lostParents
        current.workspace.bus.observer = observer
        return current
    }

    private func disconnect(trustingLedger: Bool) {
        if case .loaded = parked { parked = nil }
        connection.take()?.close(trustingLedger: trustingLedger)
        ExitCleanUp.remove(self)
    }

    private func operationEnded() {
        lastUse = .now
        if let connection, lastUse - connection.openedAt > Self.turnLength, connection.lock?.hasWaiters == true {
            release()
        }
        scheduleTick()
    }

    private func scheduleTick() {
        guard !isTicking, connection != nil || parked != nil else { return }
        isTicking = true
        executor.queue.asyncAfter(deadline: .now() + Self.tickLength) { self.assumeIsolated { $0.tick() } }
    }

    private func tick() {
        isTicking = false
        let isIdle = .now - lastUse > idleTime && !isApprovalPendingOnDevice
        if isIdle || connection?.lock?.hasWaiters == true { release() }
        renewIdleSessions()
        scheduleTick()
    }

    /// Flushing then could time out behind another program's slow command, and the approval would go with the connection.
    private var isApprovalPendingOnDevice: Bool {
        guard case .loaded = parked, let connection else { return false }
        return connection.lock == nil && connection.workspace.bus.transport is DeviceTransport
    }

    private func renewIdleSessions() {
        // Renewing does not count as use, and its timeout is not the next caller's.
        let (lastRealUse, lastRealTimeout) = (lastUse, lastTimeout)
        defer { (lastUse, lastTimeout) = (lastRealUse, lastRealTimeout) }
        if let connection, connection.lock == nil {
            renewManagedSessions(of: connection.workspace)
        } else if let parked {
            renew(parked)
        }
    }

    /// A resource manager loads and saves all of our sessions around any command.
    private func renewManagedSessions(of workspace: Workspace) {
        let bus = workspace.bus
        guard parked != nil || workspace.hasSessions, contextGap.isDue(managedSince: bus.lastAnswer) else { return }
        // Most processes never come back, and closing is cheaper than renewing. One that does come back renews.
        if parked == nil, workspace.savedContexts != nil, !hasBeenIdle {
            hasBeenIdle = true
            return release()
        }
        // Another program's slow command must not cost a pending approval. The kernel keeps our answer until we ask.
        let mayAnswerLate = bus.transport is DeviceTransport
        if mayAnswerLate { bus.timeout = min(timeout, .milliseconds(500)) }
        defer { bus.timeout = timeout }
        do {
            try contextGap.read(from: bus)
        } catch {
            if !mayAnswerLate || error.hardwareKeyCode != .timedOut { disconnect(trustingLedger: false) }
        }
    }

    /// After a failure the saved session may still be good, so it is kept, and tried again later.
    private func renew(_ session: ParkedSession) {
        guard let savedAt = session.savedAt, contextGap.isDue(savedSince: max(savedAt, lastRenewal)) else { return }
        // The emulator is ours alone, and would have to be started for this.
        if case .emulator = endpoint { return }
        let wasConnected = connection != nil
        try? perform(for: Caller(), repeating: .never) { connection in
            try contextGap.read(from: connection.workspace.bus)
            guard contextGap.isDue(savedSince: savedAt) else { return }
            parked = try ParkedSession(try session.resume(in: connection.workspace), on: connection)
        }
        lastRenewal = .now
        if !wasConnected { release() }
    }
}
