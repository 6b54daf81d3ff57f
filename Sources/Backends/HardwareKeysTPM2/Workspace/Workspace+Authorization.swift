import FoundationEssentials
import HardwareKeys
import HardwareKeysProvenance
import HardwareKeysSystem
import HardwareKeysTPM2Wire

/// All that was gathered from outside for one use of a key.
struct Credentials: Sendable {
    struct Approval: Sendable {
        let signatures: [Signer: P256Signature]
        let seconds: Int32
    }

    var pin: PIN?
    var sparesLastTry = false
    var boot = BootEvidence()
    var approval: Approval?
}

extension Workspace {
    /// Refuses to make or import a key whose conditions could never be met here.
    func checkCanEnforce(_ access: AccessControl) throws {
        for condition in access.all {
            switch condition {
            case .bootState(let state): _ = try readRegisters(Set(state.registers.keys))
            case .bootAuthority, .kernelAuthority: try checkCanFollowAuthority(of: access)
            case .pin, .securityKey, .approver, .presence, .revocable: break
            }
        }
    }

    /// Refuses conditions that the TPM's present state rules out, before anyone is asked for anything.
    func checkCanBeMet(_ access: AccessControl, given boot: BootEvidence) throws {
        for condition in access.all {
            switch condition {
            case .bootState(let state): try check(state, boot.history)
            case .bootAuthority, .kernelAuthority: _ = try signedPolicy(for: access, given: boot)
            case .revocable: break  // Its counter is the key's own: see `checkNotRevoked`.
            case .pin, .securityKey, .approver, .presence: break
            }
        }
    }

    private static let policyRounds = 20
    /// REFERENCE_H0 to REFERENCE_S6: an object or session is not loaded.
    private static let referenceCodes: ClosedRange<UInt32> = 0x910...0x91e

    /// Runs one command with the key loaded and its conditions met.
    ///
    /// A key with a signer uses `policySession`, which must be the session that the approval is for.
    ///
    /// - Parameters:
    ///   - code: The command, which the key's policy may need named.
    ///   - isPublic: Whether nothing in the command is secret, so that a key without conditions needs no session.
    ///   - prepare: Runs after the policy, which may need the free slot.
    func use<Value>(
        _ key: WrappedKey, _ credentials: Credentials, for code: CommandCode, isPublic: Bool = false,
        prepare: () throws -> Void = {}, _ command: (_ key: ESYS.Handle, _ session: ESYS.Handle) throws -> Value
    ) throws -> Value {
        // Sessions are cheaper to set up while the key is not loaded. Loading must not fail once an approval is spent.
        if try key.accessControl.has(.signed) || !canLoadLate(key) { _ = try load(key) }
        let isGuarded = key.countsTries || credentials.pin != nil
        func run(_ session: Session?) throws -> Value {
            // Also marks it as used last, so that `prepare`'s key is the one to give up its slot.
            let handle = try load(key)
            try prepare()
            let sessionHandle = session?.handle ?? ESYS.password
            guard isGuarded else { return try command(handle, sessionHandle) }
            func present() throws -> Value {
                try presenting(credentials.pin, to: key, handle) { try command(handle, sessionHandle) }
            }
            return try credentials.sparesLastTry && key.countsTries ? unlessLastTry(present) : present()
        }

        guard let policy = key.policy else {
            if isPublic, !isGuarded { return try run(nil) }
            let session = try session(saltedTo: key.parent)
            try dropParentIfSaved()
            if isGuarded { try prove(session) }
            return try run(session)
        }
        let session = try policySession(saltedTo: key.parent)
        try dropParentIfSaved()
        if isGuarded { try prove(session) }
        for _ in 1...Self.policyRounds {
            do {
                try satisfy(policy, of: key, in: session.handle, credentials, for: code)
                return try run(session)
            } catch let status as ResponseCode where status.matches(ResponseCode.pcrChanged) {
                // Some register was extended meanwhile. The nonce stays, so an approval still holds.
                try esys.restartPolicy(session.handle)
            } catch let status as ResponseCode where status.matches(ResponseCode.expired) {
                try flush(&policySession)
                throw Refusal(.notApproved, "The approval had expired when it reached the TPM. Try again.", status)
            } catch  where error is Refusal || error is CancellationError {
                try flush(&policySession)
                throw error
            }
        }
        throw HardwareKeyError(
            .hardwareFailure, "The TPM's PCRs keep changing. Try again when the machine is calmer.")
    }

    private func satisfy(
        _ policy: KeyPolicy, of key: WrappedKey, in session: ESYS.Handle, _ credentials: Credentials,
        for code: CommandCode
    ) throws {
        for step in policy.steps {
            switch step {
            case .authorize:
                if let signed = try signedPolicy(for: key.accessControl, given: credentials.boot) {
                    try assert(signed, in: session)
                }
            case .pcr(let state): try assertBootState(state, credentials.boot.history, in: session)
            case .counter: try assertNotRevoked(key, in: session)
            case .signed(let signer):
                guard let approval = credentials.approval, let signature = approval.signatures[signer] else {
                    throw Refusal(.notApproved, "No approval was given.")
                }
                try withVerificationKey(.verificationKey(point: signer.key.x963Representation)) {
                    try esys.policySigned(
                        session, by: $0, signature: signature, reference: signer.policyReference,
                        seconds: approval.seconds)
                }
            case .authValue: try esys.policyAuthValue(session)
            }
        }
        if policy.namedCommands.contains(code) { try esys.policyCommandCode(session, code) }
        if policy.branches.count > 1 { try esys.policyOR(session, branches: policy.branches) }
    }

    func withVerificationKey<Value>(_ key: PublicArea, _ body: (ESYS.Handle) throws -> Value) throws -> Value {
        try freeSlot()
        let handle = try esys.loadExternal(key)
        return try cleaningUp {
            try esys.flush(handle)
        } after: {
            try body(handle)
        }
    }

    private func presenting<Value>(
        _ pin: PIN?, to key: WrappedKey, _ handle: ESYS.Handle, _ command: () throws -> Value
    ) throws -> Value {
        try caller.checkStillWaiting()  // No try is spent for someone who has gone.
        let auth = try pin.map(key.publicArea.authValue)
        mayHaveSpentTry = true
        bus.emulator?.keepCleanState()
        let outcome = Result { try esys.withAuth(auth, for: handle, command) }
        guard case .failure(let error) = outcome else {
            bus.emulator?.prepareToBeKilled()
            mayHaveSpentTry = false
            return try outcome.get()
        }
        guard let status = error as? ResponseCode, let code = status.tpmCode else { throw error }
        bus.emulator?.prepareToBeKilled()
        switch code {
        case ResponseCode.authFail, ResponseCode.badAuth:
            throw Refusal(
                Lockout.wrongPIN(
                    status, state: key.countsTries ? try? Lockout(reading: bus) : nil, wasGiven: pin != nil))
        case ResponseCode.lockout: throw Refusal(Lockout.lockedOut(status, state: try? Lockout(reading: bus)))
        case ResponseCode.objectMemory, ResponseCode.sessionMemory, ResponseCode.handle, ResponseCode.pcrChanged,
            Self.referenceCodes:
            mayHaveSpentTry = false  // The TPM gives these before it looks at the PIN, or after it has accepted it.
        default: break
        }
        throw error
    }
}
