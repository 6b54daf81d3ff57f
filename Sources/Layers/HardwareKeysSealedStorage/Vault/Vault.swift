import FoundationEssentials
public import HardwareKeys
import HardwareKeysEncoding
import HardwareKeysSystem

/// Data keys that only one piece of hardware, or a recovery code, can unlock.
///
/// The first use unlocks the vault with one hardware operation. After that, sealing, unsealing and keychain access
/// need no hardware until ``lock()`` or the idle time.
public final class Vault: Sendable {
    /// What a vault's record says of it. Reading it needs no hardware, and so is not authenticated.
    public struct Status: Sendable, Equatable {
        /// Starts at 1, and rises with each rotation.
        package let generation: Int
        /// The conditions for unlocking.
        public let accessControl: AccessControl
        /// Whether the vault can outlive its hardware.
        public let hasRecoveryCode: Bool
        /// What the vault rests on.
        public let form: Form
        /// Whether a record has shown the point that its recovery code stands for. Only a new code ends that.
        package let hasExposedRecoveryCode: Bool
    }

    /// What a vault rests on.
    public struct Form: Sendable, Hashable, CustomStringConvertible {
        /// "sealed secret" or "key agreement".
        public let description: String

        /// A random secret that the hardware has encrypted with a symmetric key. Every store that can makes this form.
        public static let sealedSecret = Form(description: "sealed secret")
        /// ECDH with a P-256 key. Whoever can one day take discrete logarithms opens such a record without the hardware.
        public static let keyAgreement = Form(description: "key agreement")
    }

    let store: any HardwareKeyStore
    let storage: any VaultStorage
    let authentication: AuthenticationContext
    let session: VaultSession
    let lender = Locked<(any KeyLender)?>(nil)
    private let required: AccessControl
    /// The conditions that were last set through this very value, which it accepts in place of `required`.
    private let chosen = Locked<AccessControl?>(nil)

    init(
        _ store: any HardwareKeyStore, _ storage: any VaultStorage, _ authentication: AuthenticationContext,
        _ idleTime: Duration?, requiring required: AccessControl = .unrestricted
    ) {
        self.required = required
        self.store = store
        self.storage = storage
        self.authentication = authentication
        session = VaultSession(authentication: authentication, idleTime: idleTime?.bounded)
    }

    /// Opens the vault in `storage`, or creates one if there is none. Racing processes all get the same vault.
    ///
    /// A vault that cannot be read is never replaced, and one that lacks some of `accessControl` is refused.
    ///
    /// - Parameters:
    ///   - store: The hardware.
    ///   - storage: Where the vault's record is kept.
    ///   - accessControl: The conditions for unlocking a new vault.
    ///   - recovery: How a new vault gets its recovery code.
    ///   - authentication: The source of PINs and approvals.
    ///   - idleTime: How long after its last use the vault locks itself; nil for never.
    public static func openOrCreate(
        in store: any HardwareKeyStore, storage: some VaultStorage, accessControl: AccessControl = .unrestricted,
        recovery: RecoveryPlan = .requiredIfFragile,
        authentication: AuthenticationContext = .automatic, lockingAfter idleTime: Duration? = nil
    ) async throws -> Vault {
        let vault = Vault(store, storage, authentication, idleTime, requiring: accessControl)
        if try await vault.create(accessControl, recovery) { return vault }
        try await vault.open()
        return vault
    }

    /// Creates a vault, and refuses if `storage` holds one. The parameters are those of `openOrCreate`.
    public static func create(
        in store: any HardwareKeyStore, storage: some VaultStorage, accessControl: AccessControl = .unrestricted,
        recovery: RecoveryPlan = .requiredIfFragile,
        authentication: AuthenticationContext = .automatic, lockingAfter idleTime: Duration? = nil
    ) async throws -> Vault {
        let vault = Vault(store, storage, authentication, idleTime)
        try await store.observing("vault.create") {
            guard try await vault.create(accessControl, recovery) else {
                throw HardwareKeyError(
                    .alreadyExists, "A vault exists already. Rotate it to change its access control.")
            }
        }
        return vault
    }

    /// Opens an existing vault, still locked, and never creates one. The parameters are those of `openOrCreate`.
    ///
    /// A vault that lacks some of `accessControl` is refused, now and at each unlocking, so that nobody can swap in a
    /// weaker one.
    public static func open(
        in store: any HardwareKeyStore, storage: some VaultStorage,
        requiring accessControl: AccessControl = .unrestricted,
        authentication: AuthenticationContext = .automatic,
        lockingAfter idleTime: Duration? = nil
    ) async throws -> Vault {
        let vault = Vault(store, storage, authentication, idleTime, requiring: accessControl)
        try await vault.open()
        return vault
    }

    /// Reads the vault's record.
    public func status() async throws -> Status {
        let record = try VaultRecord(parsing: try await loadRecord())
        return Status(
            generation: Int(record.generation), accessControl: record.accessControl,
            hasRecoveryCode: record.recovery != nil, form: record.form,
            hasExposedRecoveryCode: record.recovery?.isExposed == true)
    }

    /// Whether the data keys are in this process's memory. Those of an unlocked session never are.
    package var isUnlocked: Bool { session.isUnlocked }

    /// Meets the access control now, rather than on first use.
    public func unlock() async throws { _ = try await store.observing("vault.unlock", dataKeys) }

    /// Wipes the data keys from memory as soon as running operations end. The next use meets the access control again.
    public func lock() { session.lock() }

    package func hardwareKey() async throws -> StoredKey {
        try hardwareKey(of: try VaultRecord(parsing: try await loadRecord()))
    }

    private func open() async throws {
        try await status().accessControl.require(required, of: "vault")
        try await (storage as? FileVaultStorage)?.removeAbandonedRecords()
    }

    func loadRecord() async throws -> Data {
        try Task.checkCancellation()
        guard let data = try await storage.load() else {
            throw HardwareKeyError(
                .notFound, "There is no vault here. Check the path, or restore the vault's record from a backup.")
        }
        return data
    }

    /// The vault as it is stored now, unlocked. Another process may have rotated it since it was last used here.
    func current() async throws -> UnlockedVault {
        let data = try await loadRecord()
        if let unlocked = session.use(), unlocked.data == data { return unlocked }
        return try await session.unlock { previous in
            let data = try await loadRecord()
            let record = try VaultRecord(parsing: data)
            try checkConditions(of: record)
            if let keyring = previous?.keyring, try record.isAuthentic(keyring) {
                return UnlockedVault(data: data, record: record, keyring: keyring)
            }
            return try await unlockWithHardware().vault
        }
    }

    /// The vault as it is stored now, by the hardware even if its keys are in memory.
    func unlockWithHardware() async throws -> (vault: UnlockedVault, binding: HardwareBinding) {
        try await (storage as? FileVaultStorage)?.removeAbandonedRecords()
        return try await outlastingRotations(unlockWithHardware)
    }

    /// Returns if the vault could be unlocked here and now, given its PIN and approval.
    package func checkUsable() async throws {
        try await outlastingRotations { try await hardwareKey(of: try VaultRecord(parsing: $0)).checkUsable() }
    }

    /// Gives `use` the record, and again if a rotation has revoked its key in the meantime.
    private func outlastingRotations<Value>(_ use: (Data) async throws -> Value) async throws -> Value {
        var data = try await loadRecord()
        var wait = Wait(for: "the vault to stop changing", timeout: Wait.usualTimeout)
        while true {
            do {
                return try await use(data)
            } catch  where error.hardwareKeyCode == .foreignKey {
                let newer = try await loadRecord()
                guard newer != data else { throw error }
                guard wait.goesOn() else { throw wait.expiry(remedy: "Try again.") }
                data = newer
            }
        }
    }

    private func unlockWithHardware(_ data: Data) async throws -> (vault: UnlockedVault, binding: HardwareBinding) {
        let record = try VaultRecord(parsing: data)
        try checkConditions(of: record)
        let (keyring, binding) = try await record.unlocked { try hardwareKey(of: record) }
        try session.checkLineage(of: keyring)
        let unlocked = UnlockedVault(data: data, record: record, keyring: keyring)
        // Whoever only reads the vault may be unable to write. It opens all the same.
        return ((try? await finishInterruptedRotation(of: unlocked)) ?? unlocked, binding)
    }

    /// Stores a record. False when another process changed the vault first.
    ///
    /// - Parameter epoch: From when the operation began, so that a `lock()` since then still holds afterwards.
    func commit(_ record: VaultRecord, _ keyring: Keyring, replacing old: Data?, since epoch: Int = 0) async throws
        -> Bool
    {
        let data = try record.encoded()
        try Task.checkCancellation()
        guard try await storage.store(data, replacing: old) else { return false }
        try session.checkLineage(of: keyring)
        session.remember(UnlockedVault(data: data, record: record, keyring: keyring), since: epoch)
        return true
    }

    /// Like `commit`, for a record whose conditions the caller has chosen.
    func commit(rebound record: VaultRecord, _ keyring: Keyring, replacing old: Data, since epoch: Int = 0) async throws
        -> Bool
    {
        // Set first, because a concurrent use may load the record as soon as it is stored.
        let previous = chosen.withLock { chosen in
            defer { chosen = record.accessControl }
            return chosen
        }
        var isStored = false
        defer { if !isStored { chosen.withLock { $0 = previous } } }
        isStored = try await commit(record, keyring, replacing: old, since: epoch)
        return isStored
    }

    /// An older record of the same vault is authentic too, and may have fewer conditions.
    func checkConditions(of record: VaultRecord) throws {
        if let chosen = chosen.withLock({ $0 }), record.accessControl.includes(chosen) { return }
        try record.accessControl.require(required, of: "vault")
    }

    /// False when there is a vault already.
    private func create(_ accessControl: AccessControl, _ recovery: RecoveryPlan) async throws -> Bool {
        guard try await storage.load() == nil else { return false }
        return try await store.observing("vault.create") {
            let delivery = try await recovery.delivery(for: accessControl, hasCode: false)
            let binding = try await HardwareBinding.create(
                in: store, accessControl: accessControl, authentication: authentication)
            let keyring = try Keyring.random()
            let record = try VaultRecord(keyring, binding: binding, recovery: nil)
            let isStored = try await binding.kept(in: storage) {
                try await withNewCode(for: record, keyring, by: delivery) {
                    try await commit($0, keyring, replacing: nil)
                }
            }
            if isStored, accessControl.isRevocable {
                try await ignoringCancellation { try await self.storage.noteOrigin(isRevocable: true) }
            }
            return isStored
        }
    }

    private func hardwareKey(of record: VaultRecord) throws -> StoredKey {
        try record.vaultKey(
            try StoredKey(record.wrappedKey, in: store), authentication: authentication)
    }

    /// What a failure to use the vault's key means for the data. Nil when it says nothing about that.
    package static func outlook(after error: any Error, hasRecoveryCode: Bool) -> Explanation? {
        let recovery: Explanation = "the vault's recovery code brings everything back (\(step: .recoverVault))."
        switch error.hardwareKeyCode {
        case .foreignKey?, .bootStateMismatch?, .damaged?:
            guard hasRecoveryCode else { return "The vault has no recovery code, so there is no other way in." }
            return "If that cannot be fixed, \(recovery)"
        case .wrongPIN?: return hasRecoveryCode ? "If the PIN is lost, \(recovery)" : nil
        case .hardwareUnavailable?, .hardwareFailure?:
            return hasRecoveryCode ? "If the hardware is gone for good, \(recovery)" : nil
        default: return nil
        }
    }
}
