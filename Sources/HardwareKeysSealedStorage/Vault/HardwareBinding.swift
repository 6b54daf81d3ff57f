import FoundationEssentials
import HardwareKeys
import HardwareKeysCrypto
import HardwareKeysEncoding

/// A vault's hardware key, and the secret that only that key can compute.
struct HardwareBinding: Sendable {
    static let keyName = "vault"

    let key: HardwareKey
    let secret: SecretBuffer

    /// The key agrees with its own public half. Encrypting to that half instead would let anyone forge a vault.
    init(unlocking key: HardwareKey) async throws {
        self.key = key
        secret = try await key.sharedSecret(with: key.publicKey).buffer
    }

    /// Makes a key and uses it once, so that no vault is ever bound to a key that does not work.
    static func create(
        in store: any HardwareKeyStore, accessControl: AccessControl, authentication: AuthenticationContext,
        pin: PIN? = nil
    ) async throws -> HardwareBinding {
        let made = try await HardwareKey.create(
            in: store, KeyOptions(usage: .agreement, accessControl: accessControl), name: keyName,
            authentication: authentication, pin: pin)
        do {
            return try await HardwareBinding(
                unlocking: made.key.authenticated(
                    by: authentication.presenting(made.combinedPIN, isCombined: true), reason: "set up the vault"))
        } catch {
            await made.key.discard()
            throw error
        }
    }

    /// Frees the key if `commit` has surely not stored it. After a failure of the storage, it may have.
    func keptIf(_ commit: () async throws -> Bool) async throws -> Bool {
        do {
            if try await commit() { return true }
            await key.discard()
            return false
        } catch let cancellation as CancellationError {
            await key.discard()
            throw cancellation
        }
    }
}

extension VaultRecord {
    /// Readies the key that this record holds for unlocking it.
    func vaultKey(_ key: HardwareKey, authentication: AuthenticationContext) throws -> HardwareKey {
        // Whoever made the record could authenticate any label. Only the key's own conditions are enforced.
        guard key.accessControl == accessControl else { throw Self.damaged("its conditions are not those of its key") }
        // Whoever imported it could read the vault without this hardware.
        guard key.origin == .generated, key.usage.isOfP256Key else { throw Self.damaged("its key was not made for it") }
        var key = key
        key.name = HardwareBinding.keyName
        return key.authenticated(by: authentication, reason: "unlock the vault")
    }

    func keyring(unlockedBy key: () throws -> HardwareKey) async throws -> Keyring {
        let binding: HardwareBinding
        do {
            binding = try await HardwareBinding(unlocking: try key())
        } catch  where error.mayBlameInput {
            let outlook = Vault.outlook(after: error, hasRecoveryCode: recovery != nil)
            throw error.reworded { "The vault cannot be unlocked. \($0)\(outlook.map { " " + $0 } ?? "")" }
        }
        guard let keyring = try box.open(secret: binding.secret, vaultID: vaultID), try isAuthentic(keyring) else {
            throw Self.damaged("it was changed")
        }
        return keyring
    }
}
