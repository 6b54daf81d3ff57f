package import FoundationEssentials
import HardwareKeysEncoding

/// A public key that is known to be valid for its shape.
package struct RawPublicKey: Hashable, Sendable {
    package let shape: KeyShape
    /// The uncompressed point, or the modulus.
    package let bytes: Data

    /// Nil when `bytes` are no such key. A point may be compressed.
    package init?(_ bytes: Data, _ shape: KeyShape) throws {
        if let curve = shape.curve {
            guard let point = try curve.validatedPoint(bytes) else { return nil }
            self.bytes = point
        } else {
            guard bytes.count == shape.signatureByteCount, bytes.first ?? 0 >= 0x80, (bytes.last ?? 0) & 1 == 1 else {
                return nil
            }
            self.bytes = Data(bytes)
        }
        self.shape = shape
    }

    package init(checkedPoint point: Data, on curve: Curve) { (shape, bytes) = (.curve(curve), point) }

    /// Of a point.
    package var x: Data { Data(bytes.dropFirst().prefix(shape.secretByteCount)) }
    package var y: Data { Data(bytes.suffix(shape.secretByteCount)) }

    package var openSSLKey: AsymmetricKey {
        get throws {
            try shape.curve.map { try AsymmetricKey(curve: $0, point: bytes) }
                ?? AsymmetricKey(rsaModulus: bytes, exponent: 65537)
        }
    }
}
