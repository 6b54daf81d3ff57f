package import FoundationEssentials
public import HardwareKeys
import HardwareKeysCrypto
import HardwareKeysEncoding
import HardwareKeysProvenance

/// WebAuthn's authenticator data, which App Attest shares.
package struct AuthenticatorData {
    struct Credential {
        let aaguid: Data
        let identifier: Data
        let key: AsymmetricKey
    }

    private static let userPresent: UInt8 = 0x01
    private static let hasCredential: UInt8 = 0x40
    private static let hasExtensions: UInt8 = 0x80
    /// By their numbers in COSE.
    private static let curves: [(curve: Curve, number: CBOR, algorithm: CBOR)] = [(.p256, 1, -7), (.p384, 2, -35)]
    private static let ourAAGUID = "swift-hwkeys-tpm".utf8Data

    let appIDHash: Data
    let counter: UInt32
    private(set) var credential: Credential?
    private let flags: UInt8
    private var extensions: CBOR?

    /// - Parameters:
    ///   - isAttestation: Apple sets the credential flag in assertions too, with no credential behind it.
    ///   - mayBeApples: From iOS 27, Apple adds extensions without setting their flag.
    package init(parsing data: Data, isAttestation: Bool, mayBeApples: Bool) throws {
        var reader = ByteReader(data)
        appIDHash = try reader.bytes(32)
        flags = try reader.integer(UInt8.self)
        counter = try reader.integer()
        if isAttestation {
            guard flags & Self.hasCredential != 0 else { throw Failure.malformed("There is no credential in it.") }
            credential = Credential(
                aaguid: try reader.bytes(16), identifier: try reader.bytes(prefixedBy: UInt16.self),
                key: try Self.key(try CBOR(from: &reader)))
        }
        let mapFollows = reader.nextByte.map { $0 >> 5 == 5 } ?? false
        if flags & Self.hasExtensions != 0 || (mayBeApples && mapFollows) { extensions = try CBOR(from: &reader) }
        guard reader.isAtEnd else { throw Failure.malformed("There are extra bytes after the authenticator data.") }
    }

    /// Apple's assertions and ours have the credential flag. One without it is WebAuthn's.
    var isInWebAuthnsForm: Bool { flags & Self.hasCredential == 0 }

    var bundleVersion: String? {
        guard case .text(let text)? = extensions?["apple_bundle_version_01"] else { return nil }
        return String(decoding: text, as: UTF8.self)
    }

    var validationCategory: UInt32? {
        switch extensions?["apple_validation_category_01"] {
        case .bytes(let bytes)?: try? ByteReader.parse(bytes) { try $0.integer(UInt32.self).byteSwapped }
        case .integer(let number)?: UInt32(exactly: number)
        default: nil
        }
    }

    /// The presence flag is set only because WebAuthn verifiers demand it.
    static func attestation(appID: String, key: AnyPublicKey) throws -> Data {
        var cose = CBOR.map([1: 3, 3: -257, -1: .bytes(key.stored), -2: .bytes(KeyShape.rsaExponent)])
        if let known = curves.first(where: { $0.curve == key.shape.curve }) {
            cose = .map([1: 2, 3: known.algorithm, -1: known.number, -2: .bytes(key.raw.x), -3: .bytes(key.raw.y)])
        }
        return try start(appID, flags: hasCredential | userPresent, counter: 0) + ourAAGUID
            + key.identifier.prefixed(by: UInt16.self) + cose.encoded
    }

    package static func assertion(appID: String, counter: UInt32) throws -> Data {
        try start(appID, flags: hasCredential, counter: counter)
    }

    func check(appID: String) throws {
        guard try appIDHash == Hash.sha256.digest(appID.utf8Data) else {
            throw HardwareKeyError(
                .wrongAppID, "This was made for another app id than \(appID.quoted). Use the same id on both sides.")
        }
    }

    private static func start(_ appID: String, flags: UInt8, counter: UInt32) throws -> Data {
        try Limit.checkName(appID, "app id")
        return try Hash.sha256.digest(appID.utf8Data) + [flags] + Data(bigEndian: counter)
    }

    /// A COSE_Key (RFC 9053 and RFC 8230).
    private static func key(_ cose: CBOR) throws -> AsymmetricKey {
        if cose[1] == 3 {
            let exponent = try ByteReader.parse(try cose.bytes(-2).leftPadded(to: 4)) { try $0.integer(UInt32.self) }
            let modulus = try cose.bytes(-1)
            guard (256...512).contains(modulus.count) else {
                throw Failure.malformed("The RSA key's size is not supported.")
            }
            return try AsymmetricKey(rsaModulus: modulus, exponent: exponent)
        }
        guard cose[1] == 2, let curve = curves.first(where: { $0.number == cose[-1] })?.curve,
            try cose.bytes(-2).count == curve.byteCount
        else {
            throw Failure.malformed("The key is not RSA, P-256 or P-384.")
        }
        return try AsymmetricKey(curve: curve, point: try [4] + cose.bytes(-2) + cose.bytes(-3))
    }
}

extension P256PublicKey {
    /// The key's id in attestation: the SHA-256 of its X9.63 bytes in Base64, as App Attest has it.
    public var keyID: String {
        get throws { try identifier.base64EncodedString() }
    }
}

enum KeyID {
    static func bytes(_ text: String) throws -> Data {
        guard let bytes = [Data(hex: text), Data(anyBase64: text)].compactMap({ $0 }).first(where: { $0.count == 32 })
        else {
            throw HardwareKeyError(
                .invalidInput, "\(text.prefix(80).quoted) is not a key id. One has 32 bytes, in Base64 or hex.")
        }
        return bytes
    }
}
