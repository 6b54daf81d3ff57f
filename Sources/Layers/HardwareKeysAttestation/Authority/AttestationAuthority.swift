public import FoundationEssentials
public import HardwareKeys
import HardwareKeysCrypto
import HardwareKeysEncoding
import HardwareKeysProvenance
import HardwareKeysSystem
import HardwareKeysTPM2Wire

/// Vouches for hosts whose TPMs are genuine, as Apple does for iPhones. It needs no TPM.
///
/// Unless they are in a TPM, its folder holds its private keys, so guard it. Whom to trust and refuse is read for each request.
public struct AttestationAuthority: Sendable {
    let files: AuthorityFiles
    let root: AuthorityRoot
    let keys: KeyDirectory?
    /// An authority of an earlier release has hosts already, whose ids come from the first certificate that it trusted.
    private let prefersCommonKind: Bool

    static let name = "hwkey attestation authority"

    /// Makes a new authority in `folder`, and refuses if one is there.
    ///
    /// - Parameters:
    ///   - folder: Made with mode 0700 if it is missing.
    ///   - endorsementRoots: The roots of the TPM manufacturers to trust.
    public static func create(at folder: URL, trusting endorsementRoots: TrustedRoots) throws -> AttestationAuthority {
        try create(at: folder, trusting: endorsementRoots, timeout: Wait.usualTimeout)
    }

    /// Like ``create(at:trusting:)``, with keys that stay in this machine's hardware.
    ///
    /// - Parameters:
    ///   - folder: Made with mode 0700 if it is missing.
    ///   - endorsementRoots: The roots of the TPM manufacturers to trust.
    ///   - name: An existing key's. TLS certificates are signed by the key `NAME-tls`, which is made like it if it is missing.
    ///   - keys: Where they are. Give that whenever you open the authority.
    public static func create(
        at folder: URL, trusting endorsementRoots: TrustedRoots, keyNamed name: String, in keys: KeyDirectory
    )
        async throws -> AttestationAuthority
    {
        try await offload { try AuthorityFiles(folder: folder.filePath).checkIsFree() }
        let key = try await keys.requiredKey(named: name)
        try key.stored.require(.signing)
        let tlsKey = try await keys.key(
            named: name + "-tls", creatingWith: KeyOptions(usage: .signing, accessControl: key.accessControl))
        return try await offload {
            try create(
                at: folder, trusting: endorsementRoots, timeout: keys.files.timeout, hardware: (key, tlsKey, keys))
        }
    }

    package static func create(
        at folder: URL, trusting endorsementRoots: TrustedRoots, timeout: Duration,
        hardware: (key: HardwareKey, tlsKey: HardwareKey, directory: KeyDirectory)? = nil
    ) throws -> AttestationAuthority {
        let files = AuthorityFiles(folder: folder.filePath)
        try FileSystem.makeFolder(files.folder, keepingOwner: true)  // Its keys may be plain files.
        try FileSystem.withLockedFolder(files.folder, timeout: timeout) {
            try files.checkIsFree()
            let root = try AuthorityRoot(named: name, key: hardware.map { ($0.key, $0.directory) })
            let tlsRoot = try TLSRoot(key: hardware.map { ($0.tlsKey, $0.directory) }, vouchedForBy: root)
            func write(_ text: String, to path: String) throws {
                try FileSystem.replace(path, with: text.utf8Data, keepingOwner: true)
            }
            try write(endorsementRoots.certificates.map(\.pem).joined(), to: files.vendorRoots + "/roots.pem")
            try FileSystem.makeFolder(files.allowedKeys, keepingOwner: true)
            try root.write(to: files.root)
            try tlsRoot.write(to: files)
            try write("\(AuthorityFiles.currentVersion)\n", to: files.version)
        }
        return try AttestationAuthority(at: folder, keys: hardware?.directory)
    }

    /// Opens the authority in `folder`. One whose keys are in hardware finds them in `keys`.
    public init(at folder: URL, keys: KeyDirectory? = nil) throws {
        let files = AuthorityFiles(folder: folder.filePath)
        guard let written = try FileSystem.contents(of: files.version, limit: Limit.smallFile) else {
            throw HardwareKeyError(
                .notFound,
                advising:
                    "There is no authority in \(files.folder.quoted). Check the path, or use \(step: .createAuthority)."
            )
        }
        let version = Int(written.pastedText)
        if let version, version > AuthorityFiles.currentVersion {
            throw Failure.newerVersion(of: "authority", version)
        }
        guard let version, version >= AuthorityFiles.firstVersion,
            let root = try AuthorityRoot(at: files.root, keys: keys)
        else {
            throw files.damaged
        }
        (self.files, self.keys, self.root) = (files, keys, root)
        prefersCommonKind = version == AuthorityFiles.currentVersion
    }

    /// The PEM certificate that verifiers and joining hosts must trust.
    public var rootCertificate: String { root.certificate.pem }

    /// Trusts endorsement keys whatever their certificates. Get them from their hosts by a way that you trust.
    ///
    /// - Parameter endorsementKeys: One DER public key, or any number in PEM. A key's certificate stands for the key.
    public mutating func allow(endorsementKeys: Data) throws {
        for der in try EndorsementPolicy.keys(in: endorsementKeys) {
            try FileSystem.replace(
                files.allowedKey(withDigest: try Hash.sha256.digest(der)),
                with: PEM(label: "PUBLIC KEY", contents: der).text.utf8Data)
        }
    }

    /// Checks a host's request, and answers with a certificate that only that host's TPM can decrypt.
    ///
    /// - Parameters:
    ///   - request: From ``AttestationService/enrollmentRequest(endorsementKey:certificate:)``.
    ///   - lifetime: How long the host can attest new keys before it must enroll again.
    ///   - now: The time at which the certificates must be valid.
    public func issue(_ request: Data, lifetime: Duration = .seconds(1825 * 86400), at now: Date = Date()) throws
        -> Data
    {
        try answer(request, lifetime: lifetime, at: now).response
    }

    package func answer(_ request: Data, lifetime: Duration, at now: Date) throws -> (response: Data, hostID: String) {
        let request = try EnrollmentRequest(parsing: request)
        let rule = try restriction() ?? usualKind().map(EndorsementRestriction.certifiedKind)
        let admitted = try EndorsementPolicy(
            roots: try files.certificates(in: files.vendorRoots), isAllowed: files.allows(keyWithDigest:)
        ).check(
            request.endorsement, under: rule, preferring: prefersCommonKind ? .rsa2048 : nil, at: now)
        let (endorsementKey, identity) = (admitted.key, admitted.identity)
        let host = try HostID(endorsementKey: try endorsementKey.openSSLKey)
        try files.checkIsNotRevoked(host)
        let attestationKey = try PublicArea(parsing: request.attestationKey)
        guard attestationKey.matches(template: .attestationKey) else {
            throw HardwareKeyError(
                .unfitKey,
                "The attestation key is not a restricted signing key fixed to its TPM, so it could vouch for anything.")
        }
        if rule == nil, admitted.isCertified, try !settleUsualKind(on: endorsementKey) {
            return try answer(try request.encoded(), lifetime: lifetime, at: now)  // Another request was quicker.
        }
        // Only a mistyped revocation is caught by it, and the folder may be read-only.
        _ = try? FileSystem.create(files.sighting(of: host), with: Data())
        let extensions: [CertificateExtension] = [
            .constraints(isAuthority: false), .usage(.digitalSignature),
            try .purposes(TPMIdentity.attestationKeyPurpose),
            .names([try identity.generalName, try host.generalName], subjectIsEmpty: true),
        ]
        let template = CertificateTemplate(subject: [], key: try attestationKey.openSSLKey, extensions: extensions)
        let certificate = try root.issue(template, from: now, lifetime: lifetime)
        let response = try EnrollmentResponse(
            certificate: certificate, attestationKey: attestationKey, endorsementKey: endorsementKey)
        return (try response.encoded(), host.text)
    }
}
