public import FoundationEssentials
package import HardwareKeysCrypto
import HardwareKeysEncoding

/// A public key that is known to lie on the curve P-256. Using it needs no hardware.
///
/// The representations are spelled as in CryptoKit, so values pass between the two.
public struct P256PublicKey: Hashable, Sendable {
    static let reader = PublicKeyReader(accepting: [.curve(.p256)])
    private static let derPrefix = Data([
        0x30, 0x59, 0x30, 0x13, 0x06, 0x07, 0x2a, 0x86, 0x48, 0xce, 0x3d, 0x02, 0x01, 0x06, 0x08, 0x2a, 0x86, 0x48,
        0xce,
        0x3d, 0x03, 0x01, 0x07, 0x03, 0x42, 0x00,
    ])

    /// The 65 bytes `04 ‖ x ‖ y`, as `SecKeyCopyExternalRepresentation` gives them.
    public let x963Representation: Data

    /// Reads the 65 bytes `04 ‖ x ‖ y`.
    public init(x963Representation bytes: some DataProtocol) throws {
        try self.init(point: Data(bytes), expectedCount: 65)
    }

    /// Reads the 33 bytes `02 ‖ x` or `03 ‖ x`.
    public init(compressedRepresentation bytes: some DataProtocol) throws {
        try self.init(point: Data(bytes), expectedCount: 33)
    }

    /// Reads the 64 bytes `x ‖ y`.
    public init(rawRepresentation bytes: some DataProtocol) throws {
        try self.init(point: [4] + Data(bytes), expectedCount: 65)
    }

    /// Reads a SubjectPublicKeyInfo.
    public init(derRepresentation der: some DataProtocol) throws {
        let der = Data(der)
        if der.starts(with: Self.derPrefix) {
            try self.init(x963Representation: der.dropFirst(Self.derPrefix.count))
        } else if (try? DER(parsing: der)) != nil, let key = try AsymmetricKey(subjectPublicKeyInfo: der) {
            try self.init(key)
        } else {
            throw HardwareKeyError(.invalidInput, "This is not a DER public key. Give a P-256 SubjectPublicKeyInfo.")
        }
    }

    /// Reads a `PUBLIC KEY` block, or takes the key from a `CERTIFICATE` block.
    public init(pemRepresentation text: String) throws {
        self.init(checked: try Self.reader.key(inPEM: try PEM.blocks(in: text.utf8Data.pastedText)))
    }

    /// Reads a public key in any usual form.
    ///
    /// That is PEM, DER, a certificate, a raw or compressed point, the layouts of Windows, WebAuthn and tpm2-tools; any
    /// of those as Base64, hex or printed bytes, or inside a cloud key service's JSON; a JWK, an OpenSSH line or an age
    /// recipient. A certificate or attestation around the key is not checked. Other kinds of keys, and private keys, are refused by name.
    public init(parsing contents: Data) throws {
        self.init(checked: try Self.reader.key(in: contents))
    }

    /// Reads a public key in any usual textual form.
    public init(parsing text: String) throws { try self.init(parsing: text.utf8Data) }

    init(checked key: RawPublicKey) { x963Representation = key.bytes }

    package init(_ key: AsymmetricKey) throws { self.init(checked: try Self.reader.key(of: key)) }

    private init(point: Data, expectedCount: Int) throws {
        guard point.count == expectedCount, let valid = try Curve.p256.validatedPoint(point) else {
            if let kind = try Self.kind(ofForeignPoint: point) { throw Self.reader.wrongKind(kind) }
            throw HardwareKeyError(
                .invalidInput, "This is not a point on the curve P-256. Check that the whole public key was copied.")
        }
        x963Representation = valid
    }

    /// The 64 bytes `x ‖ y`.
    public var rawRepresentation: Data { x + y }
    /// The 33 bytes `02 ‖ x` or `03 ‖ x`.
    public var compressedRepresentation: Data { [2 | x963Representation[64] & 1] + x }
    /// A SubjectPublicKeyInfo.
    public var derRepresentation: Data { Self.derPrefix + x963Representation }
    /// A `PUBLIC KEY` block, ending in a newline.
    public var pemRepresentation: String { PEM(label: "PUBLIC KEY", contents: derRepresentation).text }

    /// Whether `signature` is this key's ECDSA signature over the SHA-256 of `message`.
    ///
    /// It is false too when OpenSSL cannot compute. `checkSignature(_:for:)` tells the two apart.
    public func isValidSignature(_ signature: P256Signature, for message: some DataProtocol) -> Bool {
        (try? accepts(signature, for: message)) ?? false
    }

    /// Whether `signature` is this key's ECDSA signature over a 32-byte digest.
    ///
    /// It is false too when OpenSSL cannot compute. ``checkSignature(_:forDigest:)`` tells the two apart.
    public func isValidSignature(_ signature: P256Signature, forDigest digest: some ContiguousBytes) -> Bool {
        (try? accepts(signature, forDigest: digest)) ?? false
    }

    /// Throws `invalidSignature` unless this key signed `message`, or `systemFailure` if OpenSSL cannot compute.
    public func checkSignature(_ signature: P256Signature, for message: some DataProtocol) throws {
        try checkSignature(signature, forDigest: try Hash.sha256.digest(message.contiguous))
    }

    /// Throws `invalidSignature` unless this key signed the digest, or `systemFailure` if OpenSSL cannot compute.
    public func checkSignature(_ signature: P256Signature, forDigest digest: some ContiguousBytes) throws {
        guard try accepts(signature, forDigest: digest) else { throw HardwareKeyError.invalidSignature }
    }

    package func accepts(_ signature: P256Signature, for message: some DataProtocol) throws -> Bool {
        try accepts(signature, forDigest: try Hash.sha256.digest(message.contiguous))
    }

    package func accepts(_ signature: P256Signature, forDigest digest: some ContiguousBytes) throws -> Bool {
        let digest = digest.withUnsafeBytes { Data($0) }
        return try openSSLKey.isValidSignature(signature.derRepresentation, forDigest: digest, hash: .sha256)
    }

    package var x: Data { Data(x963Representation[1..<33]) }
    package var y: Data { Data(x963Representation[33...]) }

    package var openSSLKey: AsymmetricKey {
        get throws { try AsymmetricKey(curve: .p256, point: x963Representation) }
    }

    static func kind(ofForeignPoint point: Data) throws -> String? {
        try ["P-384", "P-521", "secp256k1"].first { try Curve.named($0, contains: point) }
    }
}

extension P256PublicKey: Codable {
    /// Decodes the X9.63 bytes, and checks that they lie on the curve.
    public init(from decoder: any Decoder) throws {
        try self.init(x963Representation: try decoder.singleValueContainer().decode(Data.self))
    }

    /// Encodes the X9.63 bytes.
    public func encode(to encoder: any Encoder) throws { try encoder.encodeSingle(x963Representation) }
}
