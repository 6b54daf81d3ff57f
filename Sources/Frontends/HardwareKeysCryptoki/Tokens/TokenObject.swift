import CHardwareKeysPKCS11
import FoundationEssentials
import HardwareKeys
import HardwareKeysCrypto
import HardwareKeysEncoding
import HardwareKeysPKCS11

/// A key or a certificate, as the attributes that programs can read.
struct TokenObject: Equatable {
    struct Kind: Hashable {
        static let certificate = Kind(rawValue: CKO_CERTIFICATE)
        static let publicKey = Kind(rawValue: CKO_PUBLIC_KEY)
        static let privateKey = Kind(rawValue: CKO_PRIVATE_KEY)
        static let secretKey = Kind(rawValue: CKO_SECRET_KEY)
        /// CKO_PROFILE, of PKCS #11 3.0.
        static let profile = Kind(rawValue: 9)

        let rawValue: UInt
    }

    /// What some searches must not find, since programs would take it for an identity of the user's.
    enum Role { case issuer, placeholder, formerKey }

    let kind: Kind
    var role: Role?
    /// Of a private key.
    var shape: KeyShape?
    var attributes: [Attribute: Data]
    /// Of a derived key whose value may be read.
    var secret: SecretBytes?

    /// - Parameter attributes: Each set overrides those before it.
    init(_ kind: Kind, _ attributes: [Attribute: Data]...) {
        self.kind = kind
        self.attributes = [
            CKA_TOKEN: .yes, CKA_PRIVATE: .no, CKA_MODIFIABLE: .no, CKA_COPYABLE: .no, CKA_DESTROYABLE: .no,
        ]
        for more in attributes { self.attributes.merge(more) { _, later in later } }
        self.attributes[CKA_CLASS] = .number(kind.rawValue)
    }

    var needsLogin: Bool { attributes[CKA_PRIVATE] != .no }

    /// What makes it the same object after its key's files have changed.
    var identity: [Data?] { [CKA_CLASS, CKA_LABEL, CKA_ID, CKA_VALUE].map { attributes[$0] } }

    /// - Parameter inSecondPlace: Whether another token lists it too.
    func isFound(by template: Template, inSecondPlace: Bool) -> Bool {
        guard template.allSatisfy({ attributes[$0.attribute] == $0.value }) else { return false }
        // NSS and Java ask for CKA_TOKEN, and would list a key twice. The TLS libraries do not, and would send a placeholder.
        let isForKeyStore = template.contains { $0.attribute == CKA_TOKEN }
        if inSecondPlace, isForKeyStore, kind != .secretKey { return false }
        switch role {
        case .issuer: return !template.asksOnlyForClass
        case .placeholder: return isForKeyStore
        // After a fork, a program looks its key up again by its id.
        case .formerKey: return template.contains { $0.attribute == CKA_ID }
        case nil: return true
        }
    }

    func value(of attribute: Attribute) -> Result<SecretBytes, ReturnValue> {
        if shape?.isRSA == true, Attribute.rsaSecrets.contains(attribute) {
            return .failure(ReturnValue(CKR_ATTRIBUTE_SENSITIVE))
        }
        if attribute == CKA_VALUE, kind == .privateKey || kind == .secretKey {
            return secret.map(Result.success) ?? .failure(ReturnValue(CKR_ATTRIBUTE_SENSITIVE))
        }
        return attributes[attribute].map { .success(SecretBytes($0)) }
            ?? .failure(ReturnValue(CKR_ATTRIBUTE_TYPE_INVALID))
    }
}

extension Template {
    var asksOnlyForClass: Bool { map(\.attribute) == [CKA_CLASS] }
    var namesAnObject: Bool { contains { $0.attribute == CKA_LABEL || $0.attribute == CKA_ID } }
}
