import FoundationEssentials
import HardwareKeys
import HardwareKeysCrypto
import HardwareKeysEncoding
import HardwareKeysProvenance
import HardwareKeysTPM2Wire

/// A software store's key, encrypted under the store's seed and the key's PIN.
struct WrappedSoftwareKey {
    private static let format = StoredFormat("HWKM", version: 3, reading: [1, 2], name: "key of a software store")

    let attributes: KeyAttributes
    private let seedDigest: Data
    private let salt: Data
    /// All before the box, as it is stored.
    private let header: Data
    private var box = Data()

    /// - Parameter secret: PKCS #8, or an HMAC key's bytes.
    init(_ secret: Data, attributes: KeyAttributes, seed: String, auth: SecretBuffer?, identity: Data? = nil) throws {
        self.attributes = attributes
        seedDigest = try Hash.sha256.digest(seed.utf8Data)
        salt = try (identity ?? OpenSSL.randomData(count: 16)) + OpenSSL.randomData(count: 16)
        header = attributes.encoded + seedDigest + salt
        box = try cipher(seed, auth).seal(secret, nonce: AEAD.zeroNonce, authenticating: header)
    }

    init(parsing data: Data) throws {
        self = try Self.format.parse(data, damaged: Self.damaged) {
            try Self(from: &$0, version: Self.format.version(of: data))
        }
    }

    private init(from reader: inout ByteReader, version: UInt8) throws {
        var whole = reader
        attributes =
            try KeyAttributes(from: &reader, hasOrigin: version > 1)
        seedDigest = try reader.bytes(32)
        salt = try reader.bytes(32)
        box = reader.rest()
        header = whole.rest().dropLast(box.count)
    }

    static func damaged(_ reason: String) -> any Error { HardwareKeyError(.damaged, "The key is damaged: \(reason).") }

    /// A parcel brings a long PIN only as its hash, as a TPM has it.
    static func auth(for pin: PIN?, of attributes: KeyAttributes) throws -> SecretBuffer? {
        attributes.origin == .imported ? try pin.map(PublicArea.standardParent.authValue) : pin?.bytes.buffer
    }

    /// It stays when the PIN changes, and differs when the same secret is imported again.
    var identity: Data { Data(salt.prefix(16)) }

    func encoded() throws -> Data { try Self.format.frame(header + box) }

    func wasMade(with seed: String) throws -> Bool { try Hash.sha256.digest(seed.utf8Data) == seedDigest }

    func open(seed: String, pin: PIN?) throws -> Data? {
        try cipher(seed, try Self.auth(for: pin, of: attributes)).open(
            box, nonce: AEAD.zeroNonce, authenticating: header)
    }

    private func cipher(_ seed: String, _ auth: SecretBuffer?) throws -> AEAD {
        let secret = try SecretBuffer(joining: [seed.utf8Data, Data([0]), auth ?? SecretBuffer(Data())])
        return try AEAD(.aes256GCM, key: try Hash.sha256.hkdfExtract(secret, salt: salt))
    }
}
