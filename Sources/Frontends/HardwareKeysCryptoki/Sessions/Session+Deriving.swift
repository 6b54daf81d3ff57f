import CHardwareKeysPKCS11
package import FoundationEssentials
import HardwareKeys
import HardwareKeysEncoding

extension Session {
    private static let noKDF = CKD_NULL
    /// CKK_ values.
    private static let (genericSecret, aes) = (CKK_GENERIC_SECRET, CKK_AES)
    private static let secretLength = 32

    /// CKM_ECDH1_DERIVE. The result is an object of this session, whose value the program reads.
    package func derive(from key: UInt, kdf: UInt, sharedData: Data, peer point: Data, _ template: Template) throws
        -> UInt
    {
        try token.checkKey(key, for: .ecdh1Derive)
        guard kdf == Self.noKDF, sharedData.isEmpty, let peer = try Self.publicKey(in: point) else {
            throw ReturnValue(CKR_MECHANISM_PARAM_INVALID)
        }
        var (object, length) = try Self.secretKey(from: template)
        let secret = try token.useKey(key, to: "agree on a secret through PKCS #11") {
            try await $0.stored.sharedSecret(with: peer)
        }
        if object.attributes[CKA_SENSITIVE] == .no, object.attributes[CKA_EXTRACTABLE] == .yes {
            object.secret = secret.withUnsafeBytes { SecretBytes(UnsafeRawBufferPointer(rebasing: $0.suffix(length))) }
        }
        // A token without a PIN has no login behind which to hide it.
        if !token.requiresPIN { object.attributes[CKA_PRIVATE] = .no }
        let handle = try token.addDerivedKey(object)
        ownObjects.insert(handle)
        return handle
    }

    /// Programs give the point bare or inside DER.
    private static func publicKey(in point: Data) throws -> P256PublicKey? {
        try unlessMalformed {
            let bare =
                [33, 65].contains(point.count) ? point : try DER(parsing: point).contents(of: DER.Tag.octetString)
            return try bare.count == 33
                ? P256PublicKey(compressedRepresentation: bare) : P256PublicKey(x963Representation: bare)
        }
    }

    private static func secretKey(from template: Template) throws -> (TokenObject, length: Int) {
        let given = try Dictionary(template.map { ($0, $1) }) { first, second in
            guard first == second else { throw ReturnValue(CKR_TEMPLATE_INCONSISTENT) }
            return first
        }
        guard given[CKA_TOKEN] ?? .no == .no else { throw ReturnValue(CKR_TOKEN_WRITE_PROTECTED) }
        let secretKey = Data.number(TokenObject.Kind.secretKey.rawValue)
        guard given[CKA_VALUE] == nil, given[CKA_CLASS] ?? secretKey == secretKey else {
            throw ReturnValue(CKR_TEMPLATE_INCONSISTENT)
        }
        let lengths: [Int]
        switch given[CKA_KEY_TYPE] {
        case nil, .number(genericSecret)?: lengths = Array(1...secretLength)
        case .number(aes)?:
            guard given[CKA_VALUE_LEN] != nil else { throw ReturnValue(CKR_TEMPLATE_INCOMPLETE) }
            lengths = [16, 24, 32]
        default: throw ReturnValue(CKR_ATTRIBUTE_VALUE_INVALID)
        }
        let wanted = given[CKA_VALUE_LEN] ?? .number(UInt(secretLength))
        guard let length = lengths.first(where: { .number(UInt($0)) == wanted }) else {
            throw ReturnValue(CKR_ATTRIBUTE_VALUE_INVALID)
        }
        let defaults: [Attribute: Data] = [
            CKA_KEY_TYPE: .number(genericSecret), CKA_SENSITIVE: .no, CKA_EXTRACTABLE: .yes, CKA_LABEL: Data(),
            CKA_ID: Data(),
        ]
        let fixed: [Attribute: Data] = [CKA_TOKEN: .no, CKA_DESTROYABLE: .yes, CKA_LOCAL: .no, CKA_VALUE_LEN: wanted]
        return (TokenObject(.secretKey, defaults, given, fixed), length)
    }
}
