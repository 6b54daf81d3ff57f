public import FoundationEssentials
import HardwareKeysCrypto

/// The public side of a wrapped key.
public struct KeyAttributes: Hashable, Sendable {
    /// The public half of the key. An HMAC key has none, and gets a stand-in whose private half nobody knows.
    public var publicKey: P256PublicKey
    /// The usage and access control that the key was made with.
    public var options: KeyOptions

    /// Creates the answer to ``HardwareKeyStore/attributes(ofWrappedKey:)``.
    public init(publicKey: P256PublicKey, options: KeyOptions) {
        self.publicKey = publicKey
        self.options = options
    }

    /// Creates that answer for an HMAC key.
    ///
    /// - Parameters:
    ///   - identifier: Tells the key from all others, stays when its PIN changes, and says nothing of its secret.
    ///   - options: The key's usage and access control.
    public init(hmacKeyIdentifier identifier: Data, options: KeyOptions) throws {
        // Half of all numbers are some point's x.
        var x = try Hash.sha256.digest(identifier)
        while try Curve.p256.validatedPoint([2] + x) == nil { x = try Hash.sha256.digest(x) }
        self.init(publicKey: try P256PublicKey(compressedRepresentation: [2] + x), options: options)
    }
}
