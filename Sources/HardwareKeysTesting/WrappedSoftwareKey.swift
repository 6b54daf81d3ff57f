import FoundationEssentials
import HardwareKeys
import HardwareKeysCrypto
import HardwareKeysEncoding

/// A software store's key, encrypted under the store's seed and the key's PIN.
struct WrappedSoftwareKey {
    private static let format = StoredFormat("HWKM", version: 1, name: "key of a software store")

    let attributes: KeyAttributes
    private let seedDigest: Data
    private let salt: Data
    private var box = Data()

    init(_ key: SoftwareKey, options: KeyOptions, seed: String, pin: PIN?) throws {
        attributes = KeyAttributes(publicKey: key.publicKey, options: options)
        seedDigest = try Hash.sha256.digest(seed.utf8Data)
        salt = try OpenSSL.randomData(count: 32)
        box = try cipher(seed, pin).seal(try key.key.privateKeyInfo, nonce: AEAD.zeroNonce, authenticating: header)
    }

    init(parsing data: Data) throws {
        self = try Self.format.parse(data, damaged: Self.damaged) { try Self(from: &$0) }
    }

    private init(from reader: inout ByteReader) throws {
        attributes = KeyAttributes(
            publicKey: try P256PublicKey(x963Representation: reader.bytes(65)),
            options: KeyOptions(
                usage: KeyUsage(rawValue: try reader.integer()), accessControl: try AccessControl(from: &reader)))
        seedDigest = try reader.bytes(32)
        salt = try reader.bytes(32)
        box = reader.rest()
    }

    static func damaged(_ reason: String) -> any Error { HardwareKeyError(.damaged, "The key is damaged: \(reason).") }

    func encoded() throws -> Data { try Self.format.frame(header + box) }

    func wasMade(with seed: String) throws -> Bool { try Hash.sha256.digest(seed.utf8Data) == seedDigest }

    func open(seed: String, pin: PIN?) throws -> SoftwareKey? {
        try cipher(seed, pin).open(box, nonce: AEAD.zeroNonce, authenticating: header).map(SoftwareKey.init(parsing:))
    }

    private var header: Data {
        let options = attributes.options
        return attributes.publicKey.x963Representation + [options.usage.rawValue] + options.accessControl.encoded
            + seedDigest + salt
    }

    private func cipher(_ seed: String, _ pin: PIN?) throws -> AEAD {
        let secret = try SecretBuffer(joining: [seed.utf8Data, Data([0]), pin?.bytes.buffer ?? SecretBuffer(Data())])
        return try AEAD(.aes256GCM, key: try Hash.sha256.hkdfExtract(secret, salt: salt))
    }
}
