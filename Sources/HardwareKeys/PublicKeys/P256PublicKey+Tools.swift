package import FoundationEssentials
import HardwareKeysCrypto
import HardwareKeysEncoding

extension P256PublicKey {
    package static let sshKeyType = "ecdsa-sha2-nistp256"
    package static let agePrefix = "age1tag"

    /// A JSON Web Key, with ``jwkThumbprint`` as its `kid`.
    public var jwkRepresentation: String {
        get throws { #"{\#(jwkMembers),"kid":"\#(try jwkThumbprint)"}"# }
    }

    /// The SHA-256 thumbprint of RFC 7638, in Base64url.
    public var jwkThumbprint: String {
        get throws { try Hash.sha256.digest("{\(jwkMembers)}".utf8Data).base64URL }
    }

    private var jwkMembers: String { #""crv":"P-256","kty":"EC","x":"\#(x.base64URL)","y":"\#(y.base64URL)""# }

    /// The key as a line of `authorized_keys`, without a comment.
    public var openSSHRepresentation: String { Self.sshKeyType + " " + sshBlob.base64EncodedString() }

    /// The key as an `age1tag1…` recipient of age.
    public var ageRecipient: String { Bech32.encode(compressedRepresentation, prefix: Self.agePrefix) }

    /// The SHA-256 of the SubjectPublicKeyInfo in Base64, as certificate pinning uses it.
    public var spkiPin: String {
        get throws { try Hash.sha256.digest(derRepresentation).base64EncodedString() }
    }

    /// RFC 5656, section 3.1.
    package var sshBlob: Data {
        [Self.sshKeyType.utf8Data, "nistp256".utf8Data, x963Representation].reduce(Data()) {
            $0 + Data(bigEndian: UInt32($1.count)) + $1
        }
    }

    /// Reads a plain key, or the key in an OpenSSH certificate.
    package init(sshBlob: Data) throws {
        var reader = ByteReader(sshBlob)
        let type = try reader.text(prefixedBy: UInt32.self)
        if type == Self.sshKeyType + "-cert-v01@openssh.com" {
            _ = try reader.bytes(prefixedBy: UInt32.self)  // The nonce.
        } else if type != Self.sshKeyType {
            let names = [
                "ssh-rsa": "RSA", "ssh-ed25519": "Ed25519", "ecdsa-sha2-nistp384": "P-384",
                "ecdsa-sha2-nistp521": "P-521",
            ]
            throw Self.wrongKind(names[type] ?? String(type.prefix(64)))
        }
        _ = try reader.bytes(prefixedBy: UInt32.self)  // The curve, which the type implies.
        try self.init(x963Representation: try reader.bytes(prefixedBy: UInt32.self))
    }
}
