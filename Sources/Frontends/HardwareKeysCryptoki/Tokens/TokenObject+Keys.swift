import CHardwareKeysPKCS11
import FoundationEssentials
import HardwareKeys
import HardwareKeysCrypto
import HardwareKeysEncoding
import HardwareKeysPKCS11

extension TokenObject {
    private static let x509 = CKC_X_509
    private static let (usersCertificate, authoritysCertificate): (UInt, UInt) = (1, 2)
    /// CKP_PUBLIC_CERTIFICATES_TOKEN.
    private static let publicCertificatesProfile: UInt = 4

    /// The private key, the public key and the certificates. Programs tell what belongs together by its id.
    static func all(of offered: OfferedKey, mechanisms: [Mechanism]) throws -> [TokenObject] {
        let (key, label, id) = (offered.key, offered.name.label, try id(of: offered.key))
        let own =
            try offered.certificates.first.map { Self($0, label: label, id: id, role: nil) }
            ?? Self(try .placeholder(for: key.publicKey, label: label), label: label, id: id, role: .placeholder)
        let issuers = try offered.certificates.dropFirst().map {
            Self(
                $0, label: try TokenName.label("issuer", distinguishedBy: $0.der),
                id: try Hash.sha256.digest($0.der).prefix(20), role: .issuer)
        }
        // Without this, NSS wants the PIN before it lists a certificate.
        let profile =
            key.accessControl.requiresPIN ? [Self(.profile, [.profileID: .number(publicCertificatesProfile)])] : []
        var former = try offered.former.map { try halves(of: $0, in: offered, mechanisms: mechanisms) } ?? []
        for index in former.indices { former[index].role = .formerKey }
        return try halves(of: key, in: offered, mechanisms: mechanisms) + [own] + issuers + profile + former
    }

    static func id(of key: HardwareSigningKey) throws -> Data {
        try Hash.sha256.digest(key.publicKey.stored).prefix(20)
    }

    private static func halves(of key: HardwareSigningKey, in offered: OfferedKey, mechanisms: [Mechanism]) throws
        -> [TokenObject]
    {
        let (label, id) = (offered.name.label, try id(of: key))
        let wasNeverOutside = Data.flag(key.origin == .generated)
        let ofBoth: [Attribute: Data] = [
            CKA_LABEL: label.utf8Data, CKA_ID: id, CKA_SUBJECT: offered.certificates.first?.subject ?? Data(),
            CKA_PUBLIC_KEY_INFO: try key.publicKey.derRepresentation,
            CKA_LOCAL: wasNeverOutside, CKA_KEY_GEN_MECHANISM: .number(.max), CKA_START_DATE: Data(),
            CKA_END_DATE: Data(),
        ]
        let ofPrivateKey: [Attribute: Data] = [
            CKA_PRIVATE: .flag(key.accessControl.requiresPIN), CKA_ALWAYS_AUTHENTICATE: .no,
            CKA_SENSITIVE: .yes, CKA_ALWAYS_SENSITIVE: wasNeverOutside, CKA_EXTRACTABLE: .no,
            CKA_NEVER_EXTRACTABLE: wasNeverOutside,
            CKA_SIGN: .flag(key.usage.contains(.signing)),
            CKA_DERIVE: .flag(key.usage.contains(.agreement) && mechanisms.contains(.ecdh1Derive)),
            CKA_DECRYPT: .no, CKA_SIGN_RECOVER: .no, CKA_UNWRAP: .no, CKA_WRAP_WITH_TRUSTED: .no,
        ]
        let ofPublicKey: [Attribute: Data] = [
            CKA_VERIFY: .no, CKA_VERIFY_RECOVER: .no, CKA_ENCRYPT: .no, CKA_WRAP: .no, CKA_DERIVE: .no,
            CKA_TRUSTED: .no,
        ]
        let numbers = try numbers(of: key.publicKey)
        var privateKey = Self(.privateKey, ofBoth, numbers, ofPrivateKey)
        privateKey.shape = key.publicKey.shape
        return [privateKey, Self(.publicKey, ofBoth, numbers, ofPublicKey)]
    }

    private static func numbers(of key: AnyPublicKey) throws -> [Attribute: Data] {
        switch key.shape {
        case .curve(let curve):
            [
                CKA_KEY_TYPE: .number(CKK_EC), CKA_EC_PARAMS: try DER(oid: curve.objectIdentifier).encoded,
                CKA_EC_POINT: DER(DER.Tag.octetString, key.stored).encoded,
            ]
        case .rsa(let bits):
            [
                CKA_KEY_TYPE: .number(CKK_RSA), CKA_MODULUS: key.stored, CKA_MODULUS_BITS: .number(UInt(bits)),
                CKA_PUBLIC_EXPONENT: KeyShape.rsaExponent,
            ]
        }
    }

    private init(_ certificate: CertificateFields, label: String, id: Data, role: Role?) {
        // GnuTLS builds chains only from certificates that are marked as trusted.
        self.init(
            .certificate,
            [
                CKA_LABEL: label.utf8Data, CKA_ID: id, CKA_CERTIFICATE_TYPE: .number(Self.x509),
                CKA_TRUSTED: .flag(role == .issuer),
                CKA_CERTIFICATE_CATEGORY: .number(role == .issuer ? Self.authoritysCertificate : Self.usersCertificate),
                CKA_VALUE: certificate.der, CKA_SUBJECT: certificate.subject,
                CKA_ISSUER: certificate.issuer, CKA_SERIAL_NUMBER: certificate.serialNumber,
                CKA_PUBLIC_KEY_INFO: certificate.publicKey, CKA_START_DATE: Data(), CKA_END_DATE: Data(),
            ])
        self.role = role
    }
}
