public import FoundationEssentials
import HardwareKeysCrypto
import HardwareKeysEncoding
import HardwareKeysSystem

/// A P-256 key whose private half never leaves its hardware.
///
/// A key is a plain value that holds no resource in the hardware. Keep ``dataRepresentation`` to use it again, or let
/// a ``KeyDirectory`` keep it under a name.
///
/// Keys are equal when their ``dataRepresentation`` is. Name, store and authentication context do not count.
public struct HardwareKey: Hashable, Sendable {
    /// The public half of the key.
    public let publicKey: P256PublicKey
    package private(set) var stored: StoredKey

    package init(_ stored: StoredKey) throws {
        try stored.require(.p256)
        (self.stored, publicKey) = (stored, try stored.attributes.publicKey)
    }

    /// Makes a new key inside the hardware.
    ///
    /// - Parameters:
    ///   - store: The hardware.
    ///   - usage: What the key may be used for.
    ///   - accessControl: The conditions for each use.
    ///   - authentication: The source of the new PIN, and of PINs and approvals when the key is used.
    public init(
        in store: any HardwareKeyStore, usage: KeyUsage = [.signing, .agreement],
        accessControl: AccessControl = .unrestricted,
        authentication: AuthenticationContext = .automatic
    ) async throws {
        let options = try KeyOptions(usage: usage, accessControl: accessControl).checked(for: .p256)
        try self.init(try await StoredKey.create(in: store, options, name: nil, authentication: authentication).key)
    }

    /// Brings a P-256 private key into the hardware, which it cannot leave again. Your own copy stays a copy.
    public init(
        importing existing: ExistingKey, into store: any HardwareKeyStore, usage: KeyUsage = [.signing, .agreement],
        accessControl: AccessControl = .unrestricted, authentication: AuthenticationContext = .automatic
    ) async throws {
        let options = try KeyOptions(usage: usage, accessControl: accessControl).checked(for: .p256)
        try self.init(
            try await StoredKey.create(in: store, options, from: existing, name: nil, authentication: authentication)
                .key)
    }

    /// Takes the P-256 key out of a parcel that was sent to this hardware. The sender chose its usage and conditions.
    public init(
        accepting parcel: Data, into store: any HardwareKeyStore,
        authentication: AuthenticationContext = .automatic
    ) async throws {
        try self.init(try await StoredKey.accept(parcel, into: store, name: nil, authentication: authentication))
    }

    /// Restores a key from its ``dataRepresentation``, without using the hardware.
    public init(
        dataRepresentation: Data, in store: any HardwareKeyStore,
        authentication: AuthenticationContext = .automatic
    ) throws {
        try self.init(try StoredKey(dataRepresentation, in: store, authentication: authentication))
    }

    /// The key, wrapped so that only the hardware that made it can use it.
    public var dataRepresentation: Data { stored.dataRepresentation }
    /// The key's name, if it came from a ``KeyDirectory``.
    public var name: String? { stored.name }
    /// What the key may be used for.
    public var usage: KeyUsage { stored.usage }
    /// The conditions for each use.
    public var accessControl: AccessControl { stored.accessControl }
    /// Whether the hardware made the key, or it was brought in.
    public var origin: KeyOrigin { stored.origin }
    package var label: String { stored.label }

    /// The same key, taking its PIN and approvals from `context`.
    ///
    /// - Parameters:
    ///   - context: The source of the PIN and of approvals.
    ///   - reason: Shown in prompts, where it completes "… in order to", as in "log in to example.com".
    public func authenticated(by context: AuthenticationContext, reason: String? = nil) -> HardwareKey {
        var key = self
        key.stored = stored.authenticated(by: context, reason: reason)
        return key
    }

    /// Signs the SHA-256 of `message`.
    public func signature(for message: some DataProtocol) async throws -> P256Signature {
        try await signature(forDigest: try Hash.sha256.digest(message.contiguous))
    }

    /// Signs a SHA-256 digest that you computed.
    public func signature(forDigest digest: some ContiguousBytes) async throws -> P256Signature {
        try P256Signature(rawRepresentation: await stored.signature(forDigest: digest.withUnsafeBytes { Data($0) }))
    }

    /// Agrees on a secret by ECDH. Derive keys from the result rather than using it as one.
    public func sharedSecret(with peer: P256PublicKey) async throws -> SecretBytes {
        try await stored.sharedSecret(with: peer)
    }

    /// Returns if the key would work here and now, given its PIN and approval. Nobody is asked, and no try is spent.
    ///
    /// The error says why not, such as `foreignKey`, `bootStateMismatch`, `lockedOut` or `hardwareUnavailable`.
    public func checkUsable() async throws { try await stored.checkUsable() }

    /// The same key under another PIN. Copies of the old ``dataRepresentation`` go on working with the old PIN.
    ///
    /// Nothing is stored, and the result has no name. For a named key, use ``KeyDirectory/changePIN(ofKeyNamed:to:)``.
    ///
    /// - Parameter newPIN: When nil, the authentication context is asked for one.
    public func changingPIN(to newPIN: PIN? = nil) async throws -> HardwareKey {
        try HardwareKey(try await stored.changingPIN(to: newPIN))
    }

    /// Tells the store that the key is no longer wanted, so that it can free what it keeps for it.
    ///
    /// Discard ``dataRepresentation`` afterwards. Copies of it go on working, unless the key is revocable. For a named
    /// key, use ``KeyDirectory/deleteKey(named:evenIfOffered:)``.
    public func delete() async throws { try await stored.delete() }
}

extension HardwareKey: Identifiable {
    /// The public key, which stays the same when the PIN changes.
    public var id: P256PublicKey { publicKey }
}
