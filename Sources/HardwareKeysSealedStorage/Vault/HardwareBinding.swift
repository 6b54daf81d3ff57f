import HardwareKeys
import HardwareKeysCrypto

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
        let (key, pin) = try await HardwareKey.create(
            in: store, KeyOptions(usage: .agreement, accessControl: accessControl), name: keyName,
            authentication: authentication, pin: pin)
        do {
            return try await HardwareBinding(
                unlocking: key.authenticated(by: authentication.presenting(pin), reason: "set up the vault"))
        } catch {
            await key.discard()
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
