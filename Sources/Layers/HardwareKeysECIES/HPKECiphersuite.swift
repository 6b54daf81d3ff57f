public import FoundationEssentials
public import HardwareKeys
package import HardwareKeysCrypto
import HardwareKeysEncoding

/// What single-shot HPKE produces. Send both parts.
public struct HPKEMessage: Hashable, Sendable, Codable {
    /// The sender's ephemeral key, as a 65-byte point.
    public var encapsulatedKey: Data
    /// The encrypted message and its tag.
    public var ciphertext: Data

    /// Joins the two parts of a message that you received.
    public init(encapsulatedKey: Data, ciphertext: Data) {
        self.encapsulatedKey = encapsulatedKey
        self.ciphertext = ciphertext
    }
}

/// Single-shot HPKE (RFC 9180) with DHKEM(P-256), in base and auth modes.
///
/// A message is the first one of an `HPKE.Sender` or `HPKE.Recipient` in CryptoKit.
public struct HPKECiphersuite: Hashable, Sendable {
    /// HKDF-SHA256 and AES-128-GCM.
    public static let p256SHA256AESGCM128 = Self(cipher: .aes128GCM)
    /// HKDF-SHA256 and AES-256-GCM: CryptoKit's `P256_SHA256_AES_GCM_256`.
    public static let p256SHA256AESGCM256 = Self(cipher: .aes256GCM)
    /// HKDF-SHA256 and ChaCha20-Poly1305.
    public static let p256SHA256ChaChaPoly = Self(cipher: .chaCha20Poly1305)

    private let cipher: AEAD.Algorithm

    /// Encrypts up to 128 MiB in base mode. Needs no hardware.
    public func encrypt(
        _ plaintext: some DataProtocol, to recipient: P256PublicKey, info: Data = Data(),
        authenticating extra: Data = Data()
    ) throws -> HPKEMessage {
        try encrypt(
            plaintext.contiguous, to: recipient, info: info, extra: extra, ephemeral: try SoftwareKey(), sender: nil)
    }

    /// Encrypts up to 128 MiB in auth mode, which shows the recipient that `sender` made the message.
    public func encrypt(
        _ plaintext: some DataProtocol, to recipient: P256PublicKey, from sender: HardwareKey, info: Data = Data(),
        authenticating extra: Data = Data()
    ) async throws -> HPKEMessage {
        let secret = try await sender.sharedSecret(with: recipient).buffer
        return try encrypt(
            plaintext.contiguous, to: recipient, info: info, extra: extra, ephemeral: try SoftwareKey(),
            sender: (sender.publicKey, secret))
    }

    /// Decrypts a message: in auth mode if `sender` is given, else in base mode.
    public func decrypt(
        _ message: HPKEMessage, using key: HardwareKey, from sender: P256PublicKey? = nil, info: Data = Data(),
        authenticating extra: Data = Data()
    ) async throws -> Data {
        try Limit.check(message.ciphertext.count - AEAD.tagByteCount, atMost: Limit.message, "The message")
        let failure = HardwareKeyError(
            .decryptionFailed,
            "The message could not be decrypted. It was changed, or made for another key, sender, info or ciphersuite.")
        let ephemeral = try unlessMalformed { try P256PublicKey(x963Representation: message.encapsulatedKey) }
        guard let ephemeral else { throw failure }
        let secrets = try await key.stored.sharedSecrets(with: [ephemeral] + (sender.map { [$0] } ?? [])).map(\.buffer)
        let (cipher, nonce) = try keySchedule(secrets, keys: [ephemeral, key.publicKey, sender], info: info)
        guard let plaintext = try cipher.open(message.ciphertext, nonce: nonce, authenticating: extra) else {
            throw failure
        }
        return plaintext
    }

    /// Decrypts a message for any key of the set.
    public func decrypt(
        _ message: HPKEMessage, using keys: KeySet, from sender: P256PublicKey? = nil, info: Data = Data(),
        authenticating extra: Data = Data()
    ) async throws -> Data {
        try await keys.decrypting {
            try await decrypt(message, using: $0, from: sender, info: info, authenticating: extra)
        }
    }

    package func encrypt(
        _ plaintext: Data, to recipient: P256PublicKey, info: Data, extra: Data, ephemeral: SoftwareKey,
        sender: (key: P256PublicKey, secret: SecretBuffer)?
    ) throws -> HPKEMessage {
        try Limit.check(plaintext.count, atMost: Limit.message, "The message")
        let secrets = [try ephemeral.sharedSecret(with: recipient), sender?.secret].compactMap { $0 }
        let (cipher, nonce) = try keySchedule(secrets, keys: [ephemeral.publicKey, recipient, sender?.key], info: info)
        return HPKEMessage(
            encapsulatedKey: ephemeral.publicKey.x963Representation,
            ciphertext: try cipher.seal(plaintext, nonce: nonce, authenticating: extra))
    }

    /// Sections 4.1 and 5.1.
    private func keySchedule(_ secrets: [SecretBuffer], keys: [P256PublicKey?], info: Data) throws -> (
        AEAD, nonce: Data
    ) {
        let kem = LabeledKDF(suite: "KEM".utf8Data + [0, 0x10])
        let kemContext = keys.reduce(Data()) { $0 + ($1?.x963Representation ?? Data()) }
        let shared = try kem.expand(
            try kem.extract("eae_prk", try SecretBuffer(joining: secrets)), "shared_secret", kemContext, count: 32)

        let cipherID: UInt8 = [.aes128GCM: 1, .aes256GCM: 2][cipher] ?? 3
        let kdf = LabeledKDF(suite: "HPKE".utf8Data + [0, 0x10, 0, 1, 0, cipherID])
        let mode: UInt8 = secrets.count == 1 ? 0 : 2
        let context =
            try Data([mode]) + kdf.extract("psk_id_hash", Data()).exposed + kdf.extract("info_hash", info).exposed
        let secret = try kdf.extract("secret", Data(), salt: shared)
        return (
            try AEAD(cipher, key: try kdf.expand(secret, "key", context, count: cipher.keyByteCount)),
            try kdf.expand(secret, "base_nonce", context, count: 12).exposed
        )
    }
}

private struct LabeledKDF {
    private let hash = Hash.sha256
    let suite: Data

    func extract(_ label: String, _ material: some ContiguousBytes, salt: SecretBuffer = SecretBuffer(Data())) throws
        -> SecretBuffer
    {
        try hash.hkdfExtract(try SecretBuffer(joining: [prefix(label), material]), salt: salt)
    }

    func expand(_ key: SecretBuffer, _ label: String, _ info: Data, count: Int) throws -> SecretBuffer {
        try hash.hkdfExpand(key, info: Data(bigEndian: UInt16(count)) + prefix(label) + info, count: count)
    }

    private func prefix(_ label: String) -> Data { "HPKE-v1".utf8Data + suite + label.utf8Data }
}
