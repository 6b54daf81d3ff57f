/// The public side of a wrapped key.
public struct KeyAttributes: Hashable, Sendable {
    /// The public half of the key.
    public var publicKey: P256PublicKey
    /// The usage and access control that the key was made with.
    public var options: KeyOptions

    /// Creates the answer to ``HardwareKeyStore/attributes(ofWrappedKey:)``.
    public init(publicKey: P256PublicKey, options: KeyOptions) {
        self.publicKey = publicKey
        self.options = options
    }
}
