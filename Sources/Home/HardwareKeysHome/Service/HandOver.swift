package import FoundationEssentials
import HardwareKeys
import HardwareKeysEncoding
import HardwareKeysProvenance
import HardwareKeysSealedStorage
package import HardwareKeysService
import HardwareKeysSystem

extension Home {
    /// Gives existing keys to a caller of the key service whose home this is. Only its administrator can read that.
    ///
    /// The original stays as it is, and goes on working wherever it did. A vault is unlocked once, so its PIN is needed.
    ///
    /// - Parameters:
    ///   - file: A key's file or a vault's record, from this hardware.
    ///   - caller: Who gets it.
    ///   - previousOwner: The caller that has it now. Nil if it was made without the service.
    ///   - say: Told which keys it holds, since whoever made it chose that.
    /// - Returns: The same kind of file, for that caller to use through the service.
    package func handOver(
        _ file: Data, to caller: ServiceCaller, from previousOwner: ServiceCaller?,
        say: @escaping Log
    ) async throws -> Data {
        let handOver = HandOver(
            home: self, sealer: try keySealer(log: say), caller: caller, previousOwner: previousOwner, say: say)
        if Vault.looksLikeRecord(file) { return try await handOver.vault(file) }
        return try await KeyVersions(parsing: file).rewrapped { wrapped in
            let key = try await handOver.open(wrapped)
            try await key.checkIsThisHardwares()
            return try await handOver.seal(key)
        }.encoded()
    }

    package func handOver(
        _ backup: BackupArchive, to caller: ServiceCaller, from previousOwner: ServiceCaller?, say: @escaping Log
    ) async throws -> BackupArchive {
        try await HandOver(
            home: self, sealer: try keySealer(log: say), caller: caller, previousOwner: previousOwner, say: say
        ).backup(backup)
    }
}

private struct HandOver {
    let home: Home
    let sealer: KeySealer
    let caller: ServiceCaller
    let previousOwner: ServiceCaller?
    let say: Log

    func open(_ file: Data) async throws -> StoredKey {
        let key = try StoredKey(try await unsealed(file), in: home.store)
        guard try await home.vault()?.hardwareKey().attributes.identity != key.attributes.identity else {
            throw HardwareKeyError(
                .invalidInput, "This is the key service's own key, which opens all callers' keys. Nobody gets it.")
        }
        say("Found the key \(try key.attributes.fingerprint).")
        return key
    }

    func seal(_ key: StoredKey) async throws -> Data {
        try await sealer.seal(key.dataRepresentation, with: key.attributes, to: caller)
    }

    func vault(_ record: Data, bootApprovals: [Data] = []) async throws -> Data {
        let context = AuthenticationContext(home.authentication, bootApprovals: bootApprovals)
        return try await Vault.rewrapping(record, authentication: context, opening: open, wrapping: seal)
    }

    func backup(_ original: BackupArchive) async throws -> BackupArchive {
        var archive = original
        for folder in [HomePath.keys, HomePath.attestedKeys] {
            for name in archive.names(in: folder) where name.hasSuffix(KeyFiles.keySuffix) {
                try await replace(folder + "/" + name, in: &archive) {
                    try await KeyVersions(parsing: $0).rewrapped { try await seal(try await open($0)) }.encoded()
                }
            }
        }
        try await replace(HomePath.enrollment, in: &archive) { enrollment in
            try await HostFiles.enrollment(enrollment) { try await sealAttestationKey(try await unsealed($0)) }
        }
        let approvals = archive.names(in: HomePath.approvals).compactMap {
            archive.files[HomePath.approvals + "/" + $0]
        }
        if let record = archive.files[HomePath.vault] {
            archive.files[HomePath.vault] = try await vault(record, bootApprovals: approvals)
            say("Handed over \(HomePath.vault.quoted).")
        }
        return archive
    }

    private func sealAttestationKey(_ wrapped: Data) async throws -> Data {
        do {
            _ = try home.store.attributes(ofWrappedKey: wrapped)
        } catch  where error.hardwareKeyCode == .usageNotPermitted {
            return try await sealer.seal(wrapped, with: nil, to: caller)
        }
        throw HardwareKeyError(.damaged, "Its key is no attestation key.")
    }

    /// One key that is damaged or someone else's must not keep the others back.
    private func replace(_ path: String, in archive: inout BackupArchive, with convert: (Data) async throws -> Data)
        async throws
    {
        guard let file = archive.files[path] else { return }
        do {
            archive.files[path] = try await convert(file)
            say("Handed over \(path.quoted).")
        } catch  where [.damaged, .foreignKey, .newerVersion, .unsupported].contains(error.hardwareKeyCode) {
            say("Left \(path.quoted) as it was. \(error)")
        }
    }

    /// A caller's key is opened only if the administrator named that caller, or anyone could slip in a stolen one.
    private func unsealed(_ file: Data) async throws -> Data {
        guard SealedKey.looksLikeOne(file) else {
            guard let previousOwner else { return file }
            throw HardwareKeyError(
                .foreignKey,
                advising:
                    "This key is not sealed to \(previousOwner). If you know whose it is, leave out \(step: .namePreviousOwner)."
            )
        }
        let key = try SealedKey(parsing: file)
        guard key.owner == previousOwner || key.owner == caller else {
            throw HardwareKeyError(
                .foreignKey,
                advising:
                    "This key belongs to \(key.owner). To take it from there, name that caller with \(step: .namePreviousOwner)."
            )
        }
        return try await sealer.open(key, for: key.owner)
    }
}
