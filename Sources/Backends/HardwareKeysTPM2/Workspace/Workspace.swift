import FoundationEssentials
import HardwareKeys
import HardwareKeysSystem
import HardwareKeysTPM2Wire

/// The ledger of what one connection has loaded, kept between operations because commands are what cost time.
///
/// A TPM need only have three object slots and three session slots. The objects here are the parent and two keys; the
/// sessions are one HMAC session, one policy session and one that awaits an approval.
final class Workspace {
    final class Session {
        let handle: ESYS.Handle
        /// The name of the key that it is salted to.
        let salt: Data
        /// Whether the TPM has shown that it derived the same session key.
        var isProven: Bool

        init(handle: ESYS.Handle, salt: Data, isProven: Bool = false) {
            self.handle = handle
            self.salt = salt
            self.isProven = isProven
        }
    }

    private struct LoadedKey {
        let privateArea: Data
        let publicArea: PublicArea
        let handle: ESYS.Handle
    }

    let bus: Bus
    let esys: ESYS
    var parent: ESYS.Object?
    /// Known once it has been derived for a new key.
    var standardParent: ParentReference?
    var lastDeliveryParent: (recipient: Data, name: Data)?
    /// The names of parents that no well-known template gave. Trying those takes a chip many seconds.
    var lostParents = Locked<Set<Data>>([])
    /// Nil unless the TPM is behind the kernel.
    var savedContexts: SavedContexts?
    /// The last parent that is known to be among them.
    var savedParentName: Data?
    var policySession: Session?
    /// VerifySignature's tickets for boot approvals.
    var tickets: [SignedPolicy: Data] = [:]
    /// Set while a try may have been spent without our knowing, so that nothing is sent again.
    var mayHaveSpentTry = false
    /// Whom the present operation is for.
    var caller = Caller()
    private var hmacSession: Session?
    /// The most recently used is last.
    private var keys: [LoadedKey] = []

    init(bus: Bus) throws {
        self.bus = bus
        esys = try ESYS(bus: bus)
    }

    var hasSessions: Bool { hmacSession != nil || policySession != nil }

    private func position(of key: WrappedKey) -> Int? {
        keys.firstIndex { $0.privateArea == key.privateArea && $0.publicArea == key.publicArea }
    }

    /// Whether loading it can wait. An imported key's can need a session of its own, in place of one that is in use.
    func canLoadLate(_ key: WrappedKey) throws -> Bool {
        try position(of: key) == nil && !key.parent.isForDelivery && isSaved(key)
    }

    func load(_ key: WrappedKey) throws -> ESYS.Handle {
        if let index = position(of: key) {
            keys.swapAt(index, keys.count - 1)
            return keys[keys.count - 1].handle
        }
        let restored = try restore(key)
        let handle = try restored ?? loadUnderParent(key)
        try checkIsNew(handle)
        keys.append(LoadedKey(privateArea: key.privateArea, publicArea: key.publicArea, handle: handle))
        guard restored == nil else { return handle }
        try dropParentIfSaved()
        try save(key, loadedAt: handle)
        return handle
    }

    private func loadUnderParent(_ key: WrappedKey) throws -> ESYS.Handle {
        let parent = try selectParent(key.parent)
        // A key file can name any stored key. One that counts tries may have a password.
        guard !parent.isPersistent || parent.publicArea?.attributes.contains(.noDA) == true else {
            throw Refusal(.foreignKey, "The key names a parent that counts wrong passwords, so it was not tried.")
        }
        try freeSlot()
        func send(in session: ESYS.Handle = ESYS.password) throws -> ESYS.Handle {
            try esys.load(key.publicArea, privateArea: key.privateArea, under: parent.handle, session: session)
        }
        if try key.parent.isForDelivery { return try withSessionForLoading(send) }
        return try key.parent.countsTries ? authorizingCountingParent { try send() } : send()
    }

    /// Nothing authenticates a handle, and a garbled one could send one key's PIN to its neighbour.
    func checkIsNew(_ handle: ESYS.Handle) throws {
        let inUse = try (keys.map(\.handle) + [parent?.handle].compactMap(\.self)).map(esys.tpmHandle)
        guard !inUse.contains(try esys.tpmHandle(of: handle)) else {
            throw HardwareKeyError.badResponse("it names a slot that is taken")
        }
    }

    /// Not the policy session, which may hold an approval. It carries no secret, and so needs no salt.
    private func withSessionForLoading(_ load: (ESYS.Handle) throws -> ESYS.Handle) throws -> ESYS.Handle {
        if policySession != nil { try flush(&hmacSession) }  // The third slot may hold a pending approval.
        let session = try esys.startSession(.policy, saltedTo: ESYS.none)
        return try cleaningUp {
            try esys.flush(session)
        } after: {
            try satisfyDeliveryParent(in: session, for: .load)
            return try load(session)
        }
    }

    /// Leaves only the parent and the key used last.
    func freeSlot() throws {
        while keys.count > 1 { try esys.flush(keys.removeFirst().handle) }
    }

    /// Runs `cleanUp` after success, a refusal or a TPM's error code. After other faults all is swept anyway.
    func cleaningUp<Value>(with cleanUp: () throws -> Void, after body: () throws -> Value) throws -> Value {
        let outcome = Result(catching: body)
        if case .failure(let error) = outcome, !Self.leavesConnectionSound(error) { throw error }
        try cleanUp()
        return try outcome.get()
    }

    private static func leavesConnectionSound(_ error: any Error) -> Bool {
        let isTPMsOwnAnswer = (error as? ResponseCode)?.tpmCode != nil
        return isTPMsOwnAnswer || error is Refusal || error is CancellationError
    }

    func session(saltedTo parent: ParentReference) throws -> Session {
        try reuse(&hmacSession, as: .hmac, saltedTo: parent)
    }

    func policySession(saltedTo parent: ParentReference) throws -> Session {
        try reuse(&policySession, as: .policy, saltedTo: parent)
    }

    private func reuse(_ kept: inout Session?, as type: ESYS.SessionType, saltedTo parent: ParentReference) throws
        -> Session
    {
        if let kept, kept.salt == parent.name { return kept }
        try flush(&kept)
        let session = try startSession(type, saltedTo: parent)
        kept = session
        return session
    }

    /// For commands that involve no key, and so no pinned parent.
    func anySession() throws -> Session {
        try hmacSession ?? session(saltedTo: try saltingKey())
    }

    func startSession(_ type: ESYS.SessionType, saltedTo parent: ParentReference, nonceByteCount: Int = 32) throws
        -> Session
    {
        Session(
            handle: try esys.startSession(
                type, saltedTo: try selectParent(parent).handle, nonceByteCount: nonceByteCount), salt: parent.name)
    }

    /// A session whose key went wrong on the way looks like a wrong PIN and costs a try. This finds out for free.
    func prove(_ session: Session) throws {
        guard !session.isProven else { return }
        _ = try esys.random(count: 1, session: session.handle)
        session.isProven = true
    }

    func flush(_ session: inout Session?) throws {
        if let handle = session.take()?.handle { try esys.flush(handle) }
    }

    /// For one that the TPM has closed.
    func forget(session handle: ESYS.Handle) {
        if hmacSession?.handle == handle { hmacSession = nil }
        if policySession?.handle == handle { policySession = nil }
        esys.forget(handle)
    }

    func flushAll() throws {
        try flush(&policySession)
        try flush(&hmacSession)
        while let key = keys.popLast() { try esys.flush(key.handle) }
        try dropParent()
        tickets = [:]
        standardParent = nil
    }
}
