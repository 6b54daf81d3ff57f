package import FoundationEssentials
import HardwareKeys
import HardwareKeysCrypto
import HardwareKeysEncoding

/// What a client keeps: the hardware's wrapped key, which only the service can open, and only for one caller.
package struct SealedKey: Equatable, Sendable {
    /// What the key says of itself in clear. Anyone can change it, but the key then no longer opens.
    struct Label: Equatable, Sendable {
        let owner: ServiceCaller
        /// Nil for an attestation key.
        let attributes: KeyAttributes?

        var encoded: Data {
            get throws {
                var data = try owner.encoded
                data.append(flag: attributes != nil)
                if let attributes { data += attributes.encoded }
                return data
            }
        }
    }

    private static let format = StoredFormat("HWKC", version: 2, reading: [1], name: "key of the key service")

    let label: Label
    let sealed: Data

    package var owner: ServiceCaller { label.owner }

    package func encoded() throws -> Data {
        try Self.format.frame(try label.encoded + sealed.prefixed(by: UInt32.self))
    }

    /// Throws for an attestation key.
    var attributes: KeyAttributes {
        get throws {
            guard let attributes = label.attributes else {
                throw HardwareKeyError(
                    .usageNotPermitted, "This is an attestation key, which signs only the hardware's own statements.")
            }
            return attributes
        }
    }
}

extension SealedKey {
    package static func looksLikeOne(_ data: Data) -> Bool { format.hasMagic(data) }

    package init(parsing data: Data) throws {
        guard !data.starts(with: "HWKT".utf8) else {
            throw HardwareKeyError(
                .foreignKey,
                advising:
                    "This key was made on a TPM directly, so the key service does not take it. Use it there, or have the "
                    + "service's administrator give it to you with \(step: .handOver).")
        }
        self = try Self.format.parse(data, damaged: HardwareKeyError.damagedKey) { reader in
            let owner = try ServiceCaller(from: &reader)
            let attributes = try reader.flag() ? try KeyAttributes(from: &reader) : nil
            return SealedKey(
                label: Label(owner: owner, attributes: attributes), sealed: try reader.bytes(prefixedBy: UInt32.self))
        }
    }
}
