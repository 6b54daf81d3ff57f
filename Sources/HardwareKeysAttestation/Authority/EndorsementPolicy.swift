import FoundationEssentials
import HardwareKeys
import HardwareKeysPrimitives
import HardwareKeysTPM2Wire

/// Decides whether an endorsement key belongs to a genuine TPM.
struct EndorsementPolicy: Sendable {
    /// swtpm's certificates give IBM's enterprise number, where verifiers know its vendor id.
    private static let manufacturerAliases = ["id:00001014": "id:49424D00"]

    let roots: TrustedRoots
    /// As OpenSSL encodes them.
    var allowedKeys: Set<Data>

    static func keys(in contents: Data) throws -> [Data] {
        let blocks = try PEM.blocks(in: contents.pastedText)
        return try (blocks.isEmpty ? [contents] : blocks.map(\.contents)).map { der in
            guard let key = try AsymmetricKey(subjectPublicKeyInfo: der) else {
                throw HardwareKeyError(
                    .invalidInput,
                    "An allowed endorsement key must be a public key, as `hwkey enroll endorsement-key` prints it.")
            }
            return try key.subjectPublicKeyInfo
        }
    }

    func check(_ endorsement: Endorsement, at now: Date) throws -> (PublicArea, TPMIdentity) {
        let area = try PublicArea(parsing: endorsement.publicArea)
        let key = try area.openSSLKey
        guard area.attributes.isSuperset(of: [.resident, .restricted, .decrypt]), area.nameHash != .sha1 else {
            throw HardwareKeyError(
                .unfitKey, "The endorsement key is not a restricted decryption key fixed to its TPM.")
        }
        do {
            return (area, try certifiedIdentity(of: key, endorsement, at: now))
        } catch {
            guard allowedKeys.contains(try key.subjectPublicKeyInfo) else { throw error }
            return (area, TPMIdentity(manufacturer: endorsement.manufacturer, model: "allow-listed"))
        }
    }

    private func certifiedIdentity(of key: AsymmetricKey, _ endorsement: Endorsement, at now: Date) throws
        -> TPMIdentity
    {
        guard let der = try Certificate.encodings(in: endorsement.certificate).first else {
            throw HardwareKeyError(
                .untrustedCertificate,
                "The TPM has no endorsement certificate, and its key is not on the allow-list. Add it with `hwkey authority allow`."
            )
        }
        guard let leaf = try Certificate(der: der) else {
            throw HardwareKeyError(.unfitCertificate, "The endorsement certificate cannot be read.")
        }
        guard !leaf.keyAlgorithmIsRSAOAEP else {
            throw HardwareKeyError(
                .unfitCertificate, "This is the certificate of a TPM 1.2. Only TPM 2.0 is supported.")
        }
        try roots.verify(
            leaf,
            intermediates: try Certificate.encodings(in: endorsement.intermediates).prefix(16).compactMap(
                Certificate.init(der:)), at: now,
            remedy:
                "Put the maker's root and intermediates into the authority's ek-roots, or use `hwkey authority allow`.")
        // Makers' roots also sign things other than endorsement keys.
        guard var identity = try TPMIdentity(in: leaf), !leaf.isAuthority,
            try leaf.hasExtendedKeyUsage(TPMIdentity.endorsementKeyPurpose) != false
        else {
            throw HardwareKeyError(.unfitCertificate, "The certificate is not one for a TPM's endorsement key.")
        }
        guard try leaf.publicKey?.hasSamePublicKey(as: key) == true else {
            throw HardwareKeyError(
                .keyMismatch, "The endorsement certificate is for another key than the one in the request.")
        }
        identity.manufacturer = Self.manufacturerAliases[identity.manufacturer] ?? identity.manufacturer
        return identity
    }
}
