public import FoundationEssentials
public import HardwareKeys
import HardwareKeysEncoding
import HardwareKeysProvenance
public import HardwareKeysSealedStorage
import HardwareKeysSystem

extension Home {
    /// What came back from a backup.
    public struct Restoration: Sendable, Hashable {
        /// The names of the keys that were restored.
        public internal(set) var keys: [String] = []
        /// The names of the keys that belong to other hardware, and were left out.
        public internal(set) var lostKeys: [String] = []
        /// Whether the recovery code bound the vault to this hardware.
        public internal(set) var recoveredVault = false
        /// For people: what else to look after.
        public var warnings: [String] { advice.map(\.inSwift) }
        package internal(set) var advice: [Explanation] = []
        package internal(set) var notes: [Explanation] = []
        /// False when all of it was there already.
        package internal(set) var changed = false
    }

    /// Brings back all of a ``backup(thisTPMOnly:)`` that works on this home's hardware. If it throws, the home is as it was.
    ///
    /// Nothing is overwritten: a file that the home has with other contents makes it throw `alreadyExists`. If the
    /// process dies meanwhile, the next ``Home`` on this folder finds all of the backup or none of it.
    ///
    /// - Parameters:
    ///   - backup: The backup.
    ///   - recoveryCode: Needed if the vault is from other hardware or another boot state. It is checked even if it is not.
    ///   - accessControl: Conditions to add to the vault's.
    ///   - dropping: Conditions to take away first.
    ///   - recovery: How the vault gets a recovery code, if it has none and its conditions change.
    @discardableResult
    public func restore(
        _ backup: Data, recoveryCode: RecoveryCode? = nil, accessControl: AccessControl? = nil,
        dropping: AccessConditions = [],
        recovery: RecoveryPlan = .requiredIfFragile
    ) async throws -> Restoration {
        let change = try ConditionChange(adding: accessControl, dropping: dropping)
        return try await restore(
            try BackupArchive(parsing: .memory(backup)),
            VaultWishes(code: recoveryCode, change: change, recovery: recovery))
    }

    /// The same from a file, in little memory however large that is.
    @discardableResult
    public func restore(
        from file: URL, recoveryCode: RecoveryCode? = nil, accessControl: AccessControl? = nil,
        dropping: AccessConditions = [], recovery: RecoveryPlan = .requiredIfFragile
    ) async throws -> Restoration {
        let change = try ConditionChange(adding: accessControl, dropping: dropping)
        let archive = try await offload { try BackupArchive(reading: try File(opening: file.filePath)) }
        return try await restore(archive, VaultWishes(code: recoveryCode, change: change, recovery: recovery))
    }

    package func restore(_ backup: BackupArchive, _ wishes: VaultWishes) async throws -> Restoration {
        if let code = wishes.code { _ = try backup.savedVault(checking: code) }
        try checkIsOutside(wishes.recovery.path, "recovery code")
        var (archive, result) = (backup, Restoration())
        for name in archive.names(in: HomePath.counters) {
            let path = HomePath.counters + "/" + name
            archive.files[path] = try archive.files[path].map(HostFiles.advancedCounter)
        }
        (result.keys, result.lostKeys) = try await removeForeignKeys(in: HomePath.keys, from: &archive)
        result.advice += try await removeForeignAttestation(from: &archive)
        if try archive.savedVault(checking: nil)?.isRevocable == true, archive.files[HomePath.vaultPlace] == nil {
            archive.files[HomePath.vaultPlace] = try VaultOrigin.note(naming: nil)
        }
        // An earlier restore may have recovered this vault already.
        if let saved = archive.files[HomePath.vault],
            let present = try await offload({ try contents(of: HomePath.vault) }),
            try Vault.isRecord(present, asNewAs: saved)
        {
            archive.files[HomePath.vault] = present
            archive.files[HomePath.vaultPlace] = try await offload { try contents(of: HomePath.vaultPlace) }
        }
        for name in [HomePath.identity, HomePath.vaultPlace] {
            if let own = try await offload({ try contents(of: name) }) { archive.files[name] = own }
        }
        let inherited = try await takeInheritedKeys(from: &archive)
        let writer = RestoredFiles(home: self)
        try await offload { [archive] in try writer.checkNothingIsInTheWay(of: archive) }
        // A vault under a boot authority cannot be recovered without them.
        let approvals = archive.files.filter { $0.key.hasPrefix(HomePath.approvals) }.map(\.value)
        let rebinding = try await authenticated(by: AuthenticationContext(authentication, bootApprovals: approvals))
            .rebindVaultIfNeeded(in: &archive, &result, wishes)
        do {
            result.changed = try await offload { [archive] in try writer.write(archive) }
        } catch {
            await rebinding?.abandon()
            throw error
        }
        if let inherited {
            try await ignoringCancellation {
                try await offload { try keys.files.withLock { try keys.files.setInheritedNames(inherited) } }
            }
        }
        if let rebinding { try await vault()?.finish(rebinding) }
        if archive[HomePath.registry] != nil {
            result.advice.append("the registry is as it was then. Revoke again whatever was revoked since.")
        }
        return result
    }

    /// Where the home has keys of its own, neither its list nor the backup's is right for both. Nil if it has none.
    private func takeInheritedKeys(from archive: inout BackupArchive) async throws -> [String]? {
        let (present, own, hasList) = try await offload {
            (try keys.files.names(), try keys.files.inheritedNames(), try contents(of: HomePath.inheritedKeys) != nil)
        }
        guard !present.isEmpty || hasList else { return nil }
        let saved =
            try archive.files.removeValue(forKey: HomePath.inheritedKeys).map(KeyFiles.names(inList:))
            ?? archive.keys(in: HomePath.keys).map(\.name)
        return own + saved.filter { !present.contains($0) }
    }

    private func removeForeignKeys(in folder: String, from archive: inout BackupArchive) async throws -> (
        kept: [String], lost: [String]
    ) {
        var (kept, lost) = ([String](), [String]())
        for (name, wrapped) in try archive.keys(in: folder) {
            guard try await obstacle(to: wrapped)?.code == .foreignKey else {
                kept.append(name)
                continue
            }
            lost.append(name)
            for file in try KeyFiles.files(of: name) { archive.files[folder + "/" + file] = nil }
        }
        return (kept, lost)
    }

    private func removeForeignAttestation(from archive: inout BackupArchive) async throws -> [Explanation] {
        var warnings: [Explanation] = []
        let lost = try await removeForeignKeys(in: HomePath.attestedKeys, from: &archive).lost
        for id in lost { archive.files[HomePath.counters + "/" + id] = nil }
        if !lost.isEmpty {
            warnings.append("keys made for attestation that are lost: \(lost.count). Register new ones.")
        }
        let key = try archive.files[HomePath.enrollment].flatMap(HostFiles.attestationKey(inEnrollment:))
        if try await obstacle(to: key)?.code == .foreignKey {
            archive.files[HomePath.enrollment] = nil
            warnings.append("the enrollment was for other hardware. Enroll again: \(step: .enroll).")
        }
        return warnings
    }

    /// Why a key would not work here. Nil also for one that cannot be read: that is restored as it is.
    func obstacle(to wrappedKey: Data?) async throws -> HardwareKeyError? {
        guard let wrappedKey,
            let key = try unlessMalformed({ try StoredKey(wrappedKey, in: store, authentication: authentication) })
        else { return nil }
        do {
            try await key.checkUsable()
            return nil
        } catch let error as HardwareKeyError where [.foreignKey, .bootStateMismatch, .lockedOut].contains(error.code) {
            return error
        } catch  where error.hardwareKeyCode == .damaged {
            return nil
        }
    }
}
