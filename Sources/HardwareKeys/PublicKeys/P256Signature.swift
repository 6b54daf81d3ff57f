public import FoundationEssentials
import HardwareKeysEncoding

/// An ECDSA signature on P-256. High and low values of `s` are both valid.
public struct P256Signature: Hashable, Sendable {
    /// The 64 bytes `r ‖ s`, as JOSE and WebCrypto use them.
    public let rawRepresentation: Data

    /// Reads the 64 bytes `r ‖ s`.
    public init(rawRepresentation bytes: Data) throws {
        guard bytes.count == 64 else {
            throw HardwareKeyError(.invalidInput, "A raw P-256 signature has 64 bytes, not \(bytes.count).")
        }
        rawRepresentation = Data(bytes)
    }

    /// Reads an X9.62 signature, as OpenSSL and `SecKeyCreateSignature` write it.
    public init(derRepresentation der: Data) throws {
        guard let numbers = try? DER(parsing: der).children().map({ try $0.unsigned(width: 32) }), numbers.count == 2
        else { throw HardwareKeyError(.invalidInput, "This is not a DER signature on P-256.") }
        rawRepresentation = numbers[0] + numbers[1]
    }

    /// Reads a DER or raw signature, as bytes, Base64 or hex.
    public init(parsing contents: Data) throws {
        try Limit.check(contents.count, atMost: Limit.smallFile, "The signature")
        let text = contents.pastedText
        for case let bytes? in [contents, Data(hex: text), Data(anyBase64: text)] {
            guard let signature = (try? Self(derRepresentation: bytes)) ?? (try? Self(rawRepresentation: bytes)) else {
                continue
            }
            self = signature
            return
        }
        throw HardwareKeyError(
            .invalidInput, "This is not a P-256 signature. Give one as DER or 64 raw bytes, or either in Base64 or hex."
        )
    }

    /// The X9.62 form, as OpenSSL and `SecKeyVerifySignature` read it.
    public var derRepresentation: Data {
        DER(DER.Tag.sequence, children: [DER(unsigned: r), DER(unsigned: s)]).encoded
    }

    package var r: Data { rawRepresentation.prefix(32) }
    package var s: Data { Data(rawRepresentation.suffix(32)) }
}
