import FoundationEssentials
import HardwareKeys
import HardwareKeysCrypto
import HardwareKeysEncoding
import HardwareKeysSystem

/// A vault's hardware key, and the secret that only that key gives.
struct HardwareBinding: Sendable {
    static let keyName = "vault"

    let key: StoredKey
    let secret: SecretBuffer
    /// Whether it shares the old key's means of revocation, so that deleting either would end both.
    private(set) var isSuccessor = false

    /// A P-256 key agrees with its own public half. Encrypting to that half instead would let anyone forge a vault.
    init(unlocking key: StoredKey) async throws {
        self.key = key
        secret = try await (key.algorithm == .sealed ? key.unseal() : key.sharedSecret(with: key.attributes.publicKey))
            .buffer
    }

    var form: Vault.Form { key.algorithm == .sealed ? .sealedSecret : .keyAgreement }

    /// Makes a key and uses it once, so that no vault is ever bound to a key that does not work.
    ///
    /// - Parameter old: The key of the record that is to be replaced.
    static func create(
        in store: any HardwareKeyStore, accessControl: AccessControl, authentication: AuthenticationContext,
        pin: PIN? = nil, replacing old: StoredKey? = nil, evenIfRevoked: Bool = false
    ) async throws -> HardwareBinding {
        var isSuccessor = false
        func make(_ usage: KeyUsage) async throws -> StoredKey.Made {
            try await StoredKey.create(
                in: store, KeyOptions(usage: usage, accessControl: accessControl), name: keyName,
                authentication: authentication, pin: pin
            ) { options, pin in
                let request = KeyCreationRequest(options: options, pin: pin)
                if accessControl.isRevocable, let old, store.operations.contains(.createSuccessor),
                    let successor = try await store.perform(
                        .createSuccessor, (request, old.dataRepresentation, evenIfRevoked))
                {
                    isSuccessor = true
                    return successor
                }
                return try await store.perform(.createKey, request)
            }
        }
        let made: StoredKey.Made
        do {
            made = try await make(store.operations.contains(.unseal) ? .unsealing : .agreement)
        } catch  where error.hardwareKeyCode == .unsupported && store.operations.contains(.unseal) {
            // A key service tells only now that its own store cannot seal. Any other cause comes up again.
            made = try await make(.agreement)
        }
        do {
            let context = authentication.presenting(made.combinedPIN, isCombined: true)
            var binding = try await HardwareBinding(
                unlocking: made.key.authenticated(by: context, reason: "set up the vault"))
            binding.isSuccessor = isSuccessor
            return binding
        } catch {
            if !isSuccessor { await made.key.discard() }
            throw error
        }
    }

    /// Frees the key unless `commit` has stored it, or may have.
    func kept(in storage: any VaultStorage, if commit: () async throws -> Bool) async throws -> Bool {
        do {
            if try await commit() { return true }
        } catch {
            let mayBeStored = try? await ignoringCancellation {
                try await storage.load().map { try VaultRecord(parsing: $0).mayRest(on: key) } ?? false
            }
            if mayBeStored == false, !isSuccessor { await key.discard() }
            throw error
        }
        if !isSuccessor { await key.discard() }
        return false
    }
}

extension VaultRecord {
    /// Another process may have given it a successor already.
    fileprivate func mayRest(on key: StoredKey) -> Bool {
        wrappedKey == key.dataRepresentation || (accessControl.isRevocable && generation > 1)
    }

    /// Readies the key that this record holds for unlocking it.
    func vaultKey(_ key: StoredKey, authentication: AuthenticationContext) throws -> StoredKey {
        // Whoever made the record could authenticate any label. Only the key's own conditions are enforced.
        guard key.accessControl == accessControl else { throw Self.damaged("its conditions are not those of its key") }
        // Whoever imported it could read the vault without this hardware.
        guard key.origin == .generated, key.algorithm == (form == .sealedSecret ? .sealed : .p256) else {
            throw Self.damaged("its key was not made for it")
        }
        var key = key
        key.name = HardwareBinding.keyName
        return key.authenticated(by: authentication, reason: "unlock the vault")
    }

    func unlocked(by key: () throws -> StoredKey) async throws -> (keyring: Keyring, binding: HardwareBinding) {
        let binding: HardwareBinding
        do {
            binding = try await HardwareBinding(unlocking: try key())
        } catch  where error.mayBlameInput {
            let outlook = Vault.outlook(after: error, hasRecoveryCode: recovery != nil)
            throw error.reworded { "The vault cannot be unlocked. \($0)" + (outlook.map { " \($0)" } ?? "") }
        }
        guard let keyring = try box.open(secret: binding.secret, vaultID: vaultID), try isAuthentic(keyring) else {
            throw Self.damaged("it was changed")
        }
        return (keyring, binding)
    }
}
