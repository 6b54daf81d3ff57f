public import FoundationEssentials

/// What a store needs to make a key.
public struct KeyCreationRequest: Sendable {
    /// The key's usage and access control. The store has declared support for every condition in it.
    public let options: KeyOptions
    /// The key's PIN. It is there exactly when the access control requires one.
    public let pin: PIN?
}

/// What a store needs to sign.
public struct SigningRequest: Sendable {
    /// The key, as the store returned it.
    public let wrappedKey: Data
    /// The 32 bytes to sign.
    public let digest: Data
    /// The source of the PIN and of approvals.
    public let authorization: Authorization
}

/// What a store needs to agree on a secret.
public struct AgreementRequest: Sendable {
    /// The key, as the store returned it.
    public let wrappedKey: Data
    /// The other party's key.
    public let peer: P256PublicKey
    /// The source of the PIN and of approvals.
    public let authorization: Authorization
}

/// What a store needs to change a PIN.
public struct PINChangeRequest: Sendable {
    /// The key, as the store returned it.
    public let wrappedKey: Data
    /// Gets the new PIN, perhaps by asking for it. Call it once, when the key is known to be usable here.
    public let newPIN: @Sendable () async throws -> PIN
    /// The source of the present PIN and of approvals.
    public let authorization: Authorization
}
