import FoundationEssentials
import HardwareKeys
import HardwareKeysCrypto
import HardwareKeysProgram

/// The JSON form of a key.
struct KeyReport: Encodable {
    let name: String
    var type: String?
    var usage: String?
    var origin: String?
    var access: AccessReport?
    /// The point, or for RSA a SubjectPublicKeyInfo. This and the next are left out for an HMAC key.
    var publicKey: Data?
    var spkiPin: String?
    /// Set, in place of the rest, for a key that cannot be read.
    var problem: String?
    var created: Date?
    /// These two are left out for a name that has only one key.
    var formerKeys: Int?
    var hasNextKey: Bool?
    var changed: Bool?
}

extension KeyReport {
    init(_ listing: KeyDirectory.Listing) throws {
        self =
            try listing.key.map { try KeyReport($0) }
            ?? KeyReport(name: listing.name, problem: listing.problem?.inShell)
        (created, formerKeys, hasNextKey) = (
            listing.created, listing.formerCount > 0 ? listing.formerCount : nil, listing.hasNext ? true : nil
        )
    }
    init(_ key: StoredKey, changed: Bool? = nil) throws {
        self.init(
            name: key.name ?? "", type: key.algorithm.description, usage: key.usage.word,
            origin: key.origin.description,
            access: AccessReport(key.accessControl),
            publicKey: try key.publicKey.map { try $0.shape.isRSA ? $0.derRepresentation : $0.stored },
            spkiPin: try key.publicKey?.spkiPin,
            changed: changed)
    }
}
