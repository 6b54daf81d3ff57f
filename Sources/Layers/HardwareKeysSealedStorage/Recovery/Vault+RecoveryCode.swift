import FoundationEssentials
import HardwareKeys
import HardwareKeysEncoding
import HardwareKeysSystem

extension Vault {
    /// Makes the vault's recovery code. Nothing can show it again. Back up the record afterwards.
    ///
    /// - Parameter replacing: Whether to end the code that the vault has. That starts a new data key, so the old code and an
    ///   old backup open nothing that is stored afterwards. Without this, a second code throws `alreadyExists`.
    public func makeRecoveryCode(replacing: Bool = false) async throws -> RecoveryCode {
        try await makeRecoveryCode(replacing: replacing, by: .init(deliver: { _ in }, withdraw: nil))
    }

    @discardableResult
    package func makeRecoveryCode(replacing: Bool, by delivery: RecoveryPlan.Delivery) async throws -> RecoveryCode {
        try await store.observing("vault.makeRecoveryCode") {
            let (epoch, hasCode) = (session.epoch, try await status().hasRecoveryCode)
            guard replacing || !hasCode else { throw RecoveryPlan.hasCode }
            try await delivery.checkIsPossible()
            var (old, binding) = try await unlockedForNewCode(hasCode: hasCode)
            let code = try RecoveryCode()
            try await putInForce(code, by: delivery) {
                while true {
                    guard binding != nil || old.record.recovery == nil else { throw RecoveryPlan.hasCode }
                    var (record, keyring) = (old.record, old.keyring)
                    if let binding {
                        keyring = try keyring.addingGeneration()
                        record = try VaultRecord(
                            keyring, binding: binding, recovery: nil, retiredKey: record.retiredKey)
                    }
                    try record.setRecovery(try RecoverySlot(keyring, code: code), keyring: keyring)
                    if try await commit(record, keyring, replacing: old.data, since: epoch) { return true }
                    (old, binding) = try await unlockedForNewCode(hasCode: hasCode)
                }
            }
            return code
        }
    }

    /// Returns if `code` would recover the vault. It needs no hardware, changes nothing and does not unlock.
    public func checkRecoveryCode(_ code: RecoveryCode) async throws {
        _ = try VaultRecord(parsing: try await loadRecord()).open(with: code)
    }

    /// A new data key goes into the record under the hardware's secret, which an unlocked vault does not keep.
    private func unlockedForNewCode(hasCode: Bool) async throws -> (UnlockedVault, HardwareBinding?) {
        guard hasCode else { return (try await current(), nil) }
        let (unlocked, binding) = try await unlockWithHardware()
        return (unlocked, binding)
    }

    /// Delivers a code, has `commit` store it, and takes it back if it is surely not stored.
    @discardableResult
    func putInForce(_ code: RecoveryCode, by delivery: RecoveryPlan.Delivery, _ commit: () async throws -> Bool)
        async throws -> Bool
    {
        try await delivery.deliver(code)
        do {
            if try await commit() { return true }
        } catch {
            if await isSurelyNotInForce(code) { delivery.withdraw?() }
            throw error
        }
        // Trying again would leave its keeper with a code that opens nothing.
        guard let withdraw = delivery.withdraw else {
            throw HardwareKeyError(
                .storageFailure,
                "Another program changed the vault meanwhile, so the new recovery code is not in force. Try again.")
        }
        withdraw()
        return false
    }

    private func isSurelyNotInForce(_ code: RecoveryCode) async -> Bool {
        do {
            try await ignoringCancellation { try await self.checkRecoveryCode(code) }
            return false
        } catch {
            return [.recoveryRefused, .notFound].contains(error.hardwareKeyCode)
        }
    }
}

extension VaultRecord {
    func open(with code: RecoveryCode) throws -> Keyring {
        guard let recovery else {
            throw HardwareKeyError(
                .recoveryRefused,
                "This vault's record has no recovery code. Restore a copy from after the code was made.")
        }
        guard let keyring = try recovery.open(with: code, vaultID: vaultID), try isAuthentic(keyring) else {
            throw Self.damaged("it was changed")
        }
        return keyring
    }
}
