import FoundationEssentials
import HardwareKeysSystem

/// Signing keys of every algorithm are listed, renamed, rotated and deleted as P-256 keys are.
extension KeyDirectory {
    /// The key of this name, or nil if there is none. It must have `accessControl`, and `origin` if you give one.
    public func signingKey(
        named name: String, requiring accessControl: AccessControl = .unrestricted, origin: KeyOrigin? = nil
    ) async throws -> HardwareSigningKey? {
        try await storedKey(named: name, requiring: accessControl, origin: origin).map(HardwareSigningKey.init)
    }

    /// The key of this name, created if there is none, by the rules of ``key(named:creatingWith:)``.
    public func signingKey(named name: String, creatingWith options: KeyOptions) async throws -> HardwareSigningKey {
        guard options.usage.contains(.signing) else {
            throw HardwareKeyError(.invalidInput, "A signing key's usage must include signing. Add it.")
        }
        return try HardwareSigningKey(try await findOrCreateKey(named: name, options: options).key)
    }

    /// Keeps a signing key under a name that is not yet taken.
    @discardableResult
    public func addSigningKey(_ key: HardwareSigningKey, named name: String) async throws -> HardwareSigningKey {
        try HardwareSigningKey(try await add(key.stored, named: name))
    }

    /// Gives a signing key another PIN, as ``changePIN(ofKeyNamed:to:)`` does.
    @discardableResult
    public func changePIN(ofSigningKeyNamed name: String, to newPIN: PIN? = nil) async throws -> HardwareSigningKey {
        try HardwareSigningKey(try await changePIN(of: requiredSigningKey(named: name).stored, named: name, to: newPIN))
    }

    /// The public halves of a name's present, former and next keys, for a JWK set. It needs no hardware.
    public func publicKeys(named name: String) async throws -> [AnyPublicKey] {
        let keys = try await offload { try allVersions(named: name).map { try HardwareSigningKey($0).publicKey } }
        guard !keys.isEmpty else { throw missing(name) }
        return keys
    }

    package func requiredSigningKey(named name: String) async throws -> HardwareSigningKey {
        try HardwareSigningKey(try await requiredStoredKey(named: name))
    }
}
