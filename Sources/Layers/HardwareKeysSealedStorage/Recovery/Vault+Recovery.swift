import FoundationEssentials
public import HardwareKeys
import HardwareKeysEncoding

extension Vault {
    /// Makes a new hardware key and a new data key. What was sealed before still opens, and the recovery code stays.
    ///
    /// If the vault is revocable, all older copies of its record stop working on this hardware.
    /// A keychain moves to the new data key on its next change, or with ``Keychain/reencrypt(progress:)``.
    ///
    /// - Parameters:
    ///   - accessControl: Conditions to add to those that the vault has.
    ///   - dropping: Conditions to take away first.
    ///   - newPIN: Gives the vault this PIN. When nil, a vault that needs one gets it from the authentication context.
    ///   - recovery: How the vault gets a recovery code, if it has none.
    public func rotate(
        accessControl: AccessControl? = nil, dropping: AccessConditions = [], newPIN: PIN? = nil,
        recovery: RecoveryPlan = .requiredIfFragile
    ) async throws {
        let added = newPIN == nil ? accessControl : try accessControl?.adding(.pin) ?? .pin
        try await store.observing("vault.rotate") {
            let change = try ConditionChange(adding: added, dropping: dropping)
            try await finish(try await rotate(change, newPIN: newPIN, recovery: recovery))
        }
    }

    /// Binds a vault to the present hardware with its recovery code, which stays valid. Everything then opens again.
    ///
    /// As in a rotation there is a new data key, so the hardware that had the vault opens nothing that is stored afterwards.
    ///
    /// - Parameters:
    ///   - code: The vault's recovery code.
    ///   - store: The hardware to bind to.
    ///   - storage: Where the vault's record is kept.
    ///   - accessControl: Conditions to add. The old ones stay, with a new PIN and the PCRs at their present values.
    ///   - dropping: Conditions to take away first.
    ///   - authentication: The source of the new PIN, and of approvals.
    ///   - idleTime: How long after its last use the vault locks itself; nil for never.
    public static func recover(
        with code: RecoveryCode, in store: any HardwareKeyStore, storage: some VaultStorage,
        accessControl: AccessControl? = nil, dropping: AccessConditions = [],
        authentication: AuthenticationContext = .automatic, lockingAfter idleTime: Duration? = nil
    ) async throws -> Vault {
        let vault = Vault(store, storage, authentication, idleTime)
        try await store.observing("vault.recover") {
            let change = try ConditionChange(adding: accessControl, dropping: dropping)
            try await vault.finish(try await vault.recover(with: code, change))
        }
        return vault
    }

    /// - Parameter origin: For a record that is not yet in its place.
    package func rotate(
        _ change: ConditionChange, newPIN: PIN? = nil, recovery: RecoveryPlan, origin: VaultOrigin? = nil
    ) async throws -> Rebinding {
        let epoch = session.epoch
        // So that nobody types a PIN for a change that is refused.
        let claimed = try await status()
        _ = try await recovery.delivery(
            for: try change.applied(to: claimed.accessControl), hasCode: claimed.hasRecoveryCode)
        while true {
            let old = try await current()
            let access = try change.applied(to: old.record.accessControl)
            if let done = try await rebind(old, to: access, newPIN: newPIN, recovery, origin, since: epoch) {
                return done
            }
        }
    }

    package func recover(
        with code: RecoveryCode, _ change: ConditionChange, recovery: RecoveryPlan = .requiredIfFragile,
        origin: VaultOrigin? = nil
    ) async throws -> Rebinding {
        while true {
            let data = try await loadRecord()
            let record = try VaultRecord(parsing: data)
            let old = UnlockedVault(data: data, record: record, keyring: try record.open(with: code))
            let access = try await change.applied(to: record.accessControl, readingPCRsOf: store)
            if let done = try await rebind(old, to: access, newPIN: nil, recovery, origin, since: 0) { return done }
        }
    }

    /// Stores a record with a new hardware key and one more data key. Nil when another process changed the vault first.
    private func rebind(
        _ old: UnlockedVault, to access: AccessControl, newPIN: PIN?, _ recovery: RecoveryPlan, _ given: VaultOrigin?,
        since epoch: Int
    ) async throws -> Rebinding? {
        let delivery = try await recovery.delivery(for: access, hasCode: old.record.recovery != nil)
        let keyring = try old.keyring.addingGeneration()
        try await Self.free(try Self.key(old.record.retiredKey, in: store))  // The new record has room for only one.
        let origin = if let given { given } else { try await storage.origin() }
        let oldKey = try await origin.keyToRevoke(in: old.record, of: store)
        let binding = try await HardwareBinding.create(
            in: store, accessControl: access, authentication: authentication, pin: newPIN, replacing: oldKey,
            evenIfRevoked: origin.vouchesForRecord)
        var record = try VaultRecord(
            keyring, binding: binding, recovery: try old.record.recovery?.renewed(for: keyring, from: old.keyring),
            retiredKey: binding.isSuccessor ? nil : oldKey?.dataRepresentation)
        let isStored = try await binding.kept(in: storage) {
            try await withNewCode(for: record, keyring, by: delivery) { whole in
                record = whole
                return try await commit(rebound: whole, keyring, replacing: old.data, since: epoch)
            }
        }
        let new = UnlockedVault(data: try record.encoded(), record: record, keyring: keyring)
        guard isStored else { return nil }
        return Rebinding(
            new: new, binding: binding, delivery: delivery,
            original: try origin.original(of: old.record.wrappedKey, in: store),
            mayHaveNewerCopies: !binding.isSuccessor && access.isRevocable)
    }

    /// Has `commit` store the record, which first gets a recovery code if there is a `delivery` for one.
    func withNewCode(
        for record: VaultRecord, _ keyring: Keyring, by delivery: RecoveryPlan.Delivery?,
        _ commit: (VaultRecord) async throws -> Bool
    ) async throws -> Bool {
        guard let delivery else { return try await commit(record) }
        var (record, code) = (record, try RecoveryCode())
        try record.setRecovery(try RecoverySlot(keyring, code: code), keyring: keyring)
        return try await putInForce(code, by: delivery) { try await commit(record) }
    }
}
