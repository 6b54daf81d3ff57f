public import FoundationEssentials

/// A store that also keeps HMAC keys. It makes one when a request's usage is `mac` or `derivation`.
public protocol HMACKeyStore: HardwareKeyStore {
    /// Returns the 32 bytes of HMAC-SHA-256.
    func hmac(_ request: HMACRequest) async throws -> SecretBytes
}

/// What a store needs to compute an HMAC.
public struct HMACRequest: Sendable {
    /// The key, as the store returned it.
    public let wrappedKey: Data
    /// Up to 1 MiB.
    public let message: Data
    /// The source of the PIN and of approvals.
    public let authorization: Authorization

    /// Creates a request, for testing a store.
    public init(wrappedKey: Data, message: Data, authorization: Authorization) {
        self.wrappedKey = wrappedKey
        self.message = message
        self.authorization = authorization
    }
}
