public import FoundationEssentials
public import HardwareKeys
package import HardwareKeysCrypto
import HardwareKeysEncoding

/// Public-key encryption that is byte-compatible with `SecKeyCreateEncryptedData` and `SecKeyCreateDecryptedData`.
///
/// Each algorithm is named as on Apple's platforms, without the leading `eciesEncryption`. Anyone who has the public
/// key can encrypt, so a message says nothing about its sender.
public struct ECIES: Hashable, Sendable, CaseIterable {
    package static let overhead = pointByteCount + AEAD.tagByteCount
    private static let pointByteCount = 65

    /// Apple's Swift name for the algorithm, such as `eciesEncryptionCofactorVariableIVX963SHA256AESGCM`.
    public let name: String
    private let hash: Hash
    private let hasVariableIV: Bool

    /// The algorithm with this ``name``, or nil if there is none.
    public init?(name: String) {
        guard let algorithm = Self.allCases.first(where: { $0.name == name }) else { return nil }
        self = algorithm
    }

    /// The family only names the algorithm: these curves have cofactor 1, so Standard and Cofactor give the same bytes.
    init(_ family: String, _ hash: Hash, variableIV: Bool) {
        name = "eciesEncryption\(family)\(variableIV ? "VariableIV" : "")X963\(hash.rawValue)AESGCM"
        self.hash = hash
        hasVariableIV = variableIV
    }

    /// Encrypts up to 128 MiB to `recipient`. Needs no hardware.
    public func encrypt(_ plaintext: some DataProtocol, to recipient: P256PublicKey) throws -> Data {
        try encrypt(plaintext, for: Recipient(recipient))
    }

    /// Encrypts up to 128 MiB to a key on any of the three curves. Needs no hardware.
    public func encrypt(_ plaintext: some DataProtocol, for recipient: Recipient) throws -> Data {
        try Limit.check(plaintext.count, atMost: Limit.message, "The message")
        let ephemeral = try AsymmetricKey.generate(recipient.key.shape)
        let point = try ephemeral.point
        let (cipher, nonce) = try cipher(try ephemeral.sharedSecret(with: recipient.key.openSSLKey), point)
        return try cipher.seal(plaintext.contiguous, nonce: nonce, after: point)
    }

    /// Decrypts a message with one hardware operation.
    ///
    /// Every bad ciphertext gives `decryptionFailed`. Errors about the PIN and the hardware keep their own codes.
    public func decrypt(_ ciphertext: some DataProtocol, using key: HardwareKey) async throws -> Data {
        let ciphertext = ciphertext.contiguous
        let secret = try await key.sharedSecret(with: try Self.ephemeralKey(of: ciphertext))
        return try decrypt(ciphertext, secret: secret.buffer)
    }

    /// Decrypts a message for any key of the set, with one hardware operation for each that is tried.
    public func decrypt(_ ciphertext: some DataProtocol, using keys: KeySet) async throws -> Data {
        try await keys.decrypting { try await decrypt(ciphertext, using: $0) }
    }

    package static func ephemeralKey(of ciphertext: Data) throws -> P256PublicKey {
        try Limit.check(ciphertext.count - overhead, atMost: Limit.message, "The message")
        guard ciphertext.count >= overhead,
            let key = try unlessMalformed({ try P256PublicKey(x963Representation: ciphertext.prefix(pointByteCount)) })
        else {
            throw HardwareKeyError(
                .decryptionFailed,
                "This is not an ECIES message for a P-256 key. "
                    + (ciphertext.starts(with: "HWKS".utf8)
                        ? "It is sealed data, so unseal it." : "Check that it is whole, and no longer in Base64."))
        }
        return key
    }

    package func decrypt(_ ciphertext: Data, secret: SecretBuffer) throws -> Data {
        let point = ciphertext.prefix(1 + 2 * secret.count)
        let (cipher, nonce) = try cipher(secret, point)
        guard let plaintext = try cipher.open(ciphertext.dropFirst(point.count), nonce: nonce) else {
            throw HardwareKeyError(
                .decryptionFailed,
                "The message could not be decrypted. It was changed, or made for another key or with another algorithm "
                    + "than \(name).")
        }
        return plaintext
    }

    /// Apple's IV has 16 bytes, not GCM's usual 12, and there is no associated data. The curve decides the key's size.
    private func cipher(_ secret: SecretBuffer, _ ephemeralPoint: Data) throws -> (AEAD, nonce: Data) {
        let isP256 = secret.count == Curve.p256.byteCount
        let keyByteCount = isP256 ? 16 : 32
        let derived = try hash.x963KDF(secret, sharedInfo: ephemeralPoint, count: keyByteCount + 16)
        let nonce = hasVariableIV ? derived[keyByteCount..<derived.count].exposed : Data(count: 16)
        return (try AEAD(isP256 ? .aes128GCM : .aes256GCM, key: derived[0..<keyByteCount], nonceByteCount: 16), nonce)
    }
}

extension Limit {
    package static let message = 128 << 20
}
