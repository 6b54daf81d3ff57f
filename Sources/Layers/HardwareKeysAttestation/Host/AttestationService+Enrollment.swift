public import FoundationEssentials
import HardwareKeys
package import HardwareKeysCrypto
import HardwareKeysEncoding
package import HardwareKeysProvenance
import HardwareKeysSystem
import HardwareKeysTPM2Wire

extension AttestationService {
    /// Which of a TPM's endorsement keys to enroll with.
    public struct EndorsementKey: Hashable, Sendable {
        let kind: EndorsementKeyKind?

        package init(_ kind: EndorsementKeyKind?) { self.kind = kind }

        /// Every key that has a certificate, for the authority to choose from; or else P-256.
        public static let automatic = Self(nil)
        /// The P-256 key.
        public static let p256 = Self(.p256)
        /// The P-384 key.
        public static let p384 = Self(.p384)
        /// The RSA-2048 key.
        public static let rsa2048 = Self(.rsa2048)
        /// The RSA-3072 key.
        public static let rsa3072 = Self(.rsa3072)
        /// The RSA-4096 key.
        public static let rsa4096 = Self(.rsa4096)
        /// The P-521 key.
        public static let p521 = Self(.p521)
    }

    /// Starts an enrollment: makes an attestation key, and returns the request to send to the authority.
    ///
    /// An earlier enrollment stays in force until this one is finished. The request identifies the machine.
    ///
    /// - Parameters:
    ///   - endorsementKey: Restricts the request to one kind of key.
    ///   - certificate: One that the TPM's manufacturer handed out for this TPM: PEM, DER or Base64, with or without its issuers'.
    public func enrollmentRequest(endorsementKey: EndorsementKey = .automatic, certificate: Data? = nil) async throws
        -> Data
    {
        try await startEnrollment(endorsementKey, certificate: certificate).request
    }

    package func startEnrollment(_ endorsementKey: EndorsementKey, certificate: Data?) async throws -> (
        request: Data, warnings: [String]
    ) {
        try Limit.check(certificate?.count ?? 0, atMost: Limit.smallFile, "The certificate")

        let (endorsement, key) = try await store.observing("enrollmentRequest") {
            let endorsement = try await store.perform(
                .endorsement, (endorsementKey.kind, certificate.map(Certificate.unpacked)))
            return (endorsement, try await store.perform(.createAttestationKey, ()))
        }
        let name = try PublicArea(parsing: key.publicArea).name
        let pending = ([endorsement.publicArea] + endorsement.alternatives).map {
            HostFiles.Pending(attestationKey: key.wrapped, endorsementKey: $0)
        }
        try await offload { try files.addPending(pending, name: name) }
        let request = EnrollmentRequest(endorsement: endorsement, attestationKey: key.publicArea)
        return (try request.encoded(), endorsement.warnings)
    }

    /// Finishes an enrollment with the authority's response.
    public func finishEnrollment(_ response: Data) async throws {
        try await store.observing("finishEnrollment") { try await finish(try EnrollmentResponse(parsing: response)) }
    }

    /// - Parameter check: Throws to keep the certificate from being stored.
    func finish(_ response: EnrollmentResponse, check: (Certificate) throws -> Void = { _ in }) async throws {
        let offered = try await offload { try files.pending(name: response.attestationKeyName) }
        guard let first = offered.first else {
            throw HardwareKeyError(
                .keyMismatch,
                "The response answers no open request of this host. Take it to the host that asked, or make a new request."
            )
        }
        // Only the size of its seed says which of the keys the authority chose.
        let fitting = try offered.filter {
            try PublicArea(parsing: $0.endorsementKey).key.encryptedSeedByteCount == response.encryptedSeed.count
        }
        let secret = try await activate(response, withOneOf: fitting.dropLast(), orElse: fitting.last ?? first)
        let certificate = try response.certificate(secret: secret.buffer)
        try check(certificate)
        try await offload {
            try files.finish(
                (attestationKey: first.attestationKey, certificate: certificate.der),
                name: response.attestationKeyName)
        }
    }

    private func activate(
        _ response: EnrollmentResponse, withOneOf candidates: ArraySlice<HostFiles.Pending>,
        orElse last: HostFiles.Pending
    ) async throws -> SecretBytes {
        func activate(_ pending: HostFiles.Pending) async throws -> SecretBytes {
            try await store.perform(
                .activate, (pending.attestationKey, response.credential, response.encryptedSeed, pending.endorsementKey)
            )
        }
        for candidate in candidates {
            do {
                return try await activate(candidate)
            } catch  where [.decryptionFailed, .hardwareFailure].contains(error.hardwareKeyCode) {
                continue  // Some TPMs answer a seed for another RSA key with a general failure.
            }
        }
        return try await activate(last)
    }

    /// The attestation key's. Nil unless the host is enrolled.
    package func enrollmentCertificate() async throws -> Certificate? {
        try await offload { try files.enrollment().flatMap { try Certificate(der: $0.certificate) } }
    }

    package func checkEnrollmentIsCurrent() async throws {
        guard let end = try await enrollmentCertificate()?.validity?.end, end < Date() else { return }
        throw HardwareKeyError(
            .expiredCertificate, "Its certificate expired at \(end.formatted(.iso8601)). Enroll again.")
    }

    /// The endorsement key in PEM, for an authority's allow-list.
    public func endorsementPublicKey(_ endorsementKey: EndorsementKey = .automatic) async throws -> String {
        let endorsement = try await store.observing("endorsementPublicKey") {
            try await store.perform(.endorsement, (endorsementKey.kind, nil))
        }
        // The one that an authority would take by its certificate, so that listing it gives the host no second id.
        let areas = try ([endorsement.publicArea] + endorsement.alternatives).map(PublicArea.init(parsing:))
        let area = areas.first { $0.key.kind == EndorsementKeyKind.rsa2048.rawValue } ?? areas[0]
        return PEM(label: "PUBLIC KEY", contents: try area.openSSLKey.subjectPublicKeyInfo).text
    }
}
