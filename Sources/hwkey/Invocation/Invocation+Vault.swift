import FoundationEssentials
import HardwareKeys
import HardwareKeysEncoding
import HardwareKeysSealedStorage
import HardwareKeysSystem
import HardwareKeysTPM2

extension Invocation {
    var vaultFile: URL { home.folder.appending(path: "vault") }
    var keychainFile: URL { home.folder.appending(path: "keychain.sqlite") }

    func vault() async throws -> Vault {
        guard let vault = try await existingVault() else {
            throw HardwareKeyError(
                .notFound,
                "There is no vault at \(vaultFile.filePath.quoted). Check --home, restore that file from a backup, or run `hwkey vault create`."
            )
        }
        return vault
    }

    func existingVault() async throws -> Vault? {
        guard try hasVault() else { return nil }
        return try await Vault.open(in: store, storage: .file(vaultFile), authentication: try authentication())
    }

    func vaultCreatedIfMissing() async throws -> Vault {
        if let vault = try await existingVault() { return vault }
        do {
            return try await createVault()
        } catch  where error.hardwareKeyCode == .alreadyExists {
            return try await Vault.openOrCreate(
                in: store, storage: .file(vaultFile), accessControl: try await accessControl(),
                authentication: try authentication())
        }
    }

    func createVault() async throws -> Vault {
        _ = try hasVault()
        let access = try await accessControl()
        let vault = try await Vault.create(
            in: store, storage: .file(vaultFile), accessControl: access, authentication: try authentication())
        Console.say(
            "Created the vault. It has no recovery code yet, so it dies with this TPM: run `hwkey vault recovery-code`."
        )
        return vault
    }

    /// A keychain without its vault must not read as empty, and a new vault would only bury the problem.
    private func hasVault() throws -> Bool {
        // Looked for first, because a racing process makes it second.
        let hasKeychain = try FileSystem.exists(keychainFile.filePath)
        if try FileSystem.exists(vaultFile.filePath) { return true }
        guard hasKeychain else { return false }
        throw HardwareKeyError(
            .storageFailure,
            "The keychain's vault, \(vaultFile.filePath.quoted), is missing. Restore it from a backup, or move the keychain away to start anew."
        )
    }
}
