public import FoundationEssentials
package import HardwareKeysCrypto
import HardwareKeysEncoding

/// How an RSA key signs. Other keys take only the default.
public struct RSAPadding: Hashable, Sendable {
    package let encoding: RSAEncoding

    package init(_ encoding: RSAEncoding) { self.encoding = encoding }

    /// PKCS #1 v1.5, which is the default.
    public static let pkcs1 = Self(.pkcs1)
    /// PSS with MGF1. Signing takes a salt as long as the digest, and verifying accepts any length.
    public static let pss = Self(.pss(saltByteCount: nil))
}

/// The public half of a key of any algorithm that has one. Using it needs no hardware.
public struct AnyPublicKey: Hashable, Sendable {
    package static let reader = PublicKeyReader(accepting: KeyAlgorithm.ofKeyPairs.compactMap(\.shape))

    /// What kind of key it is.
    public let algorithm: KeyAlgorithm
    package let raw: RawPublicKey

    /// Takes a P-256 key.
    public init(_ key: P256PublicKey) {
        (algorithm, raw) = (.p256, RawPublicKey(checkedPoint: key.x963Representation, on: .p256))
    }

    /// Reads a key in any form that `P256PublicKey(parsing:)` does, or in PKCS #1.
    public init(parsing contents: Data) throws { try self.init(try Self.reader.key(in: contents)) }

    package init(_ raw: RawPublicKey) throws {
        guard let algorithm = KeyAlgorithm(raw.shape) else { throw Self.reader.wrongKind(raw.shape.name) }
        (self.algorithm, self.raw) = (algorithm, raw)
    }

    package init(_ algorithm: KeyAlgorithm, stored: Data) throws {
        guard let shape = algorithm.shape, let raw = try RawPublicKey(stored, shape) else {
            throw Failure.malformed("The public key is not that of \(algorithm.noun).")
        }
        (self.algorithm, self.raw) = (algorithm, raw)
    }

    package var shape: KeyShape { raw.shape }
    /// The point or the modulus, as files have it.
    package var stored: Data { raw.bytes }

    /// The same key, if it is on P-256.
    public var p256: P256PublicKey? { algorithm == .p256 ? P256PublicKey(checked: raw) : nil }

    /// A SubjectPublicKeyInfo.
    public var derRepresentation: Data {
        get throws { try p256?.derRepresentation ?? raw.openSSLKey.subjectPublicKeyInfo }
    }

    /// A `PUBLIC KEY` block, ending in a newline.
    public var pemRepresentation: String {
        get throws { PEM(label: "PUBLIC KEY", contents: try derRepresentation).text }
    }

    /// Throws `invalidSignature` unless this key signed `message`. The signature is as ``HardwareSigningKey`` gives it.
    public func checkSignature(_ signature: Data, for message: some DataProtocol, padding: RSAPadding = .pkcs1) throws {
        try checkSignature(signature, forDigest: try shape.hashes[0].digest(message.contiguous), padding: padding)
    }

    /// The same for a digest that you computed.
    public func checkSignature(_ signature: Data, forDigest digest: Data, padding: RSAPadding = .pkcs1) throws {
        guard let raw = shape.rawSignature(fromEncoded: signature), try accepts(raw, forDigest: digest, padding) else {
            throw HardwareKeyError.invalidSignature
        }
    }

    package func accepts(_ rawSignature: Data, forDigest digest: Data, _ padding: RSAPadding) throws -> Bool {
        let hash = try hash(of: digest, padding)
        guard rawSignature.count == shape.signatureByteCount else { return false }
        return try raw.openSSLKey.isValidSignature(
            shape.encodedSignature(fromRaw: rawSignature), forDigest: digest, hash: hash, encoding: padding.encoding)
    }

    /// The one that gives such digests. Throws unless this key can sign in that way.
    package func hash(of digest: Data, _ padding: RSAPadding) throws -> Hash {
        guard let hash = shape.hashes.first(where: { $0.byteCount == digest.count }) else {
            let size = shape.hashes[0].byteCount
            throw HardwareKeyError(.invalidInput, "A SHA-\(8 * size) digest has \(size) bytes, not \(digest.count).")
        }
        guard case .pss(let saltByteCount) = padding.encoding else { return hash }
        guard shape.isRSA else {
            throw HardwareKeyError(
                .invalidInput, "PSS is for RSA keys, and this is \(algorithm.noun). Leave the padding out.")
        }
        try Limit.check(saltByteCount ?? 0, atMost: shape.signatureByteCount - digest.count - 2, "The salt")
        return hash
    }
}

extension AnyPublicKey: Codable {
    /// Decodes a SubjectPublicKeyInfo.
    public init(from decoder: any Decoder) throws {
        try self.init(parsing: try decoder.singleValueContainer().decode(Data.self))
    }

    /// Encodes a SubjectPublicKeyInfo.
    public func encode(to encoder: any Encoder) throws { try encoder.encodeSingle(try derRepresentation) }
}

extension HardwareKeyError {
    package static let invalidSignature = Self(
        .invalidSignature, "The signature is not valid. The data was changed, or another key signed it.")
}
