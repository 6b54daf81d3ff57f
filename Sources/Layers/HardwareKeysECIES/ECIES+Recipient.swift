public import FoundationEssentials
public import HardwareKeys
import HardwareKeysCrypto
import HardwareKeysEncoding

extension ECIES {
    /// Someone else's public key on P-256, P-384 or P-521. This library's own keys decrypt only on P-256.
    public struct Recipient: Hashable, Sendable {
        let key: RawPublicKey

        /// Reads a key in any form that `P256PublicKey(parsing:)` does, such as `SecKeyCopyExternalRepresentation` gives.
        public init(parsing contents: Data) throws {
            key = try PublicKeyReader(accepting: Curve.allCases.map(KeyShape.curve)).key(in: contents)
        }

        /// The same for text.
        public init(parsing text: String) throws { try self.init(parsing: text.utf8Data) }

        /// Takes a P-256 key.
        public init(_ key: P256PublicKey) { self.key = AnyPublicKey(key).raw }
    }
}
