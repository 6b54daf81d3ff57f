public import FoundationEssentials
import HardwareKeysCrypto
package import HardwareKeysEncoding

/// The RSA key that signs the boot states of a unified kernel image.
///
/// Those states cover register 11 alone, which any system that is booted can imitate. So bind to register 7 too.
public struct KernelAuthority: Hashable, Sendable {
    package let modulus: Data
    package let exponent: UInt32

    /// Reads a public key of 2048, 3072 or 4096 bits, or its certificate, as PEM or DER.
    public init(parsing contents: Data) throws {
        guard let authority = try Self(ifRSA: contents) else {
            throw HardwareKeyError(
                .invalidInput,
                "This is not one RSA public key. Give the one that signs the kernel's boot states, as PEM.")
        }
        self = authority
    }

    /// Nil for anything but an RSA public key.
    package init?(ifRSA file: Data) throws {
        try Limit.check(file.count, atMost: Limit.smallFile, "The public key")
        let contents = try Certificate.unpacked(file)
        let blocks = try PEM.blocks(in: contents.pastedText).filter { !$0.label.hasSuffix("PRIVATE KEY") }
        guard blocks.count(where: { $0.label.hasSuffix("PUBLIC KEY") }) <= 1 else { return nil }
        let der = blocks.first?.contents ?? contents
        guard let (modulus, exponent) = try unlessMalformed({ try Self.numbers(in: der) }) else { return nil }
        try self.init(modulus: modulus, exponent: try ByteReader.parse(exponent) { try $0.integer() })
    }

    private init(modulus: Data, exponent: UInt32) throws {
        let bits = modulus.count * 8 - (modulus.first?.leadingZeroBitCount ?? 0)
        guard [2048, 3072, 4096].contains(bits), exponent >= 3, !exponent.isMultiple(of: 2) else {
            throw HardwareKeyError(
                .unsupported, "This RSA key has \(bits) bits and the exponent \(exponent). Use 2048 bits and 65537.")
        }
        (self.modulus, self.exponent) = (modulus, exponent)
    }

    private static func numbers(in der: Data) throws -> (Data, Data)? {
        if let key = try Certificate(der: der)?.publicKey ?? AsymmetricKey(subjectPublicKeyInfo: der) {
            guard try key.kind == "RSA" else { return nil }
            let (modulus, exponent) = try key.rsaNumbers
            return (modulus, try exponent.leftPadded(to: 4))
        }
        let numbers = try DER(parsing: der).children()
        guard numbers.count == 2 else { return nil }
        return (Data(try numbers[0].contents(of: DER.Tag.integer).drop { $0 == 0 }), try numbers[1].unsigned(width: 4))
    }

    /// The key in PKCS #1's DER. Signatures name it by the SHA-256 of this.
    package var pkcs1DERRepresentation: Data {
        DER(DER.Tag.sequence, children: [DER(unsigned: modulus), DER(unsigned: Data(bigEndian: exponent))]).encoded
    }

    package var fingerprint: String {
        get throws { try Hash.sha256.digest(pkcs1DERRepresentation).hex }
    }

    package var encoded: Data { Data(bigEndian: exponent) + Data(bigEndian: UInt16(modulus.count)) + modulus }

    package init(from reader: inout ByteReader) throws {
        let exponent = try reader.integer(UInt32.self)
        try self.init(modulus: try reader.bytes(prefixedBy: UInt16.self), exponent: exponent)
    }
}

extension KernelAuthority: Codable {
    /// Decodes the key in PKCS #1's DER.
    public init(from decoder: any Decoder) throws {
        try self.init(parsing: try decoder.singleValueContainer().decode(Data.self))
    }

    /// Encodes the key in PKCS #1's DER.
    public func encode(to encoder: any Encoder) throws { try encoder.encodeSingle(pkcs1DERRepresentation) }
}
