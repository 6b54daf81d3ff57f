public import FoundationEssentials
package import HardwareKeys
import HardwareKeysPrimitives
import HardwareKeysTPM2Wire

extension AttestationService {
    /// Which of a TPM's endorsement keys to enroll with.
    public struct EndorsementKey: Hashable, Sendable {
        let kind: EndorsementKeyKind?

        package init(_ kind: EndorsementKeyKind?) { self.kind = kind }

        /// The first of P-256, P-384 and RSA-2048 that has a certificate, or else P-256.
        public static let automatic = Self(nil)
        /// The P-256 key.
        public static let p256 = Self(.p256)
        /// The P-384 key.
        public static let p384 = Self(.p384)
        /// The RSA-2048 key.
        public static let rsa2048 = Self(.rsa2048)
    }

    /// Starts an enrollment: makes an attestation key, and returns the request to send to the authority.
    ///
    /// An earlier enrollment stays in force until this one is finished. The request identifies the machine.
    public func enrollmentRequest(endorsementKey: EndorsementKey = .automatic) async throws -> Data {
        let store = try attestingStore()
        let (key, endorsement) = (
            try await store.createAttestationKey(), try await store.endorsement(endorsementKey.kind)
        )
        let name = try PublicArea(parsing: key.publicArea).name
        try await offload {
            try files.addPending(.init(attestationKey: key.wrapped, endorsementKey: endorsement.publicArea), name: name)
        }
        return try EnrollmentRequest(endorsement: endorsement, attestationKey: key.publicArea).encoded()
    }

    /// Finishes an enrollment with the authority's response.
    public func finishEnrollment(_ response: Data) async throws {
        let response = try EnrollmentResponse(parsing: response)
        guard let pending = try await offload({ try files.pending(name: response.attestationKeyName) }) else {
            throw HardwareKeyError(
                .keyMismatch,
                "The response answers no open request of this host. Take it to the host that asked, or make a new request."
            )
        }
        let secret = try await attestingStore().activate(
            credential: response.credential, encryptedSeed: response.encryptedSeed,
            attestationKey: pending.attestationKey,
            endorsementKey: pending.endorsementKey)
        let certificate = try response.certificate(secret: secret.buffer)
        try await offload {
            try files.finish(
                .init(attestationKey: pending.attestationKey, certificate: certificate.der),
                name: response.attestationKeyName)
        }
    }

    /// The endorsement key in PEM, for an authority's allow-list.
    public func endorsementPublicKey(_ endorsementKey: EndorsementKey = .automatic) async throws -> String {
        let area = try PublicArea(parsing: try await attestingStore().endorsement(endorsementKey.kind).publicArea)
        return PEM(label: "PUBLIC KEY", contents: try area.openSSLKey.subjectPublicKeyInfo).text
    }
}
