public import FoundationEssentials
public import HardwareKeys
import HardwareKeysCrypto
import HardwareKeysEncoding
import HardwareKeysProvenance
import HardwareKeysSystem
import HardwareKeysTPM2Wire

/// The host's side of attestation: the counterpart of `DCAppAttestService`.
///
/// Enroll once, then generate a key, attest it once, and make an assertion for each request.
public struct AttestationService: Sendable {
    let files: HostFiles
    let store: any HardwareKeyStore
    package var eventLog = EventLog.thisMachines
    private let keys: KeyDirectory

    /// Keeps the enrollment, the counters and generated keys in `folder`, which many processes can share.
    public init(at folder: URL, store: any HardwareKeyStore, authentication: AuthenticationContext = .automatic) {
        self.init(at: folder, store: store, authentication: authentication, timeout: Wait.usualTimeout)
    }

    package init(at folder: URL, store: any HardwareKeyStore, authentication: AuthenticationContext, timeout: Duration)
    {
        files = HostFiles(folder: folder.filePath, timeout: timeout)
        self.store = store
        keys = KeyDirectory(
            at: folder.appending(path: "keys"), store: store, authentication: authentication, timeout: timeout)
    }

    /// Whether the store can attest and its hardware can be reached.
    public var isSupported: Bool {
        get async { store.operations.contains(.attest) ? await store.isAvailable : false }
    }

    /// Whether this host has finished an enrollment.
    public var isEnrolled: Bool {
        get async throws { try await offload { try files.enrollment() != nil } }
    }

    /// The id under which verifiers know this host. Nil unless it is enrolled, and by a release after 0.1.0.
    public var hostID: String? {
        get async throws {
            try await enrollmentCertificate().flatMap(HostID.init(in:))?.text
        }
    }

    /// Makes a signing key, and returns its id: the SHA-256 of its public half, in Base64.
    public func generateKey(accessControl: AccessControl = .unrestricted) async throws -> String {
        let key = try await HardwareKey(
            in: store, usage: .signing, accessControl: accessControl, authentication: keys.authentication)
        try await keys.addOrDiscard(key.stored, named: try key.publicKey.identifier.hex)
        return try key.publicKey.keyID
    }

    /// Deletes a generated key, and returns whether there was one.
    @discardableResult
    public func deleteKey(_ keyID: String) async throws -> Bool {
        try await keys.deleteKey(named: try KeyID.bytes(keyID).hex)
    }

    /// Attests a generated key, giving a WebAuthn `tpm` attestation object.
    public func attestKey(_ keyID: String, appID: String, clientDataHash: Data) async throws -> Data {
        try await attestKey(try await key(keyID), appID: appID, clientDataHash: clientDataHash)
    }

    /// Attests any key of this store. Its access control must be met.
    public func attestKey(_ key: HardwareKey, appID: String, clientDataHash: Data) async throws -> Data {
        try await attestKey(HardwareSigningKey(key), appID: appID, clientDataHash: clientDataHash)
    }

    /// The same for a key of any algorithm. Only P-256 keys go on to make assertions.
    public func attestKey(_ key: HardwareSigningKey, appID: String, clientDataHash: Data) async throws -> Data {
        try store.operations.require(.attest)
        let data = try AuthenticatorData.attestation(appID: appID, key: key.publicKey)
        guard key.origin == .generated else {
            throw HardwareKeyError(
                .unfitKey,
                "The \(key.label) was imported, so it cannot be attested as made in hardware. Create a new key.")
        }
        let qualifyingData = try Self.nonce(data, clientDataHash)
        let enrollment = try await requiredEnrollment()
        let certification = try await key.stored.certification(
            by: enrollment.attestationKey, qualifyingData: qualifyingData)
        let statement = CBOR.map([
            "ver": "2.0", "alg": -7, "x5c": .array([.bytes(enrollment.certificate)]),
            "sig": .bytes(certification.signature.derRepresentation),
            "certInfo": .bytes(certification.statement), "pubArea": .bytes(certification.publicArea),
        ])
        return CBOR.map(["fmt": "tpm", "attStmt": statement, "authData": .bytes(data)]).encoded
    }

    /// Signs a request with a generated key, giving an assertion in App Attest's layout.
    public func generateAssertion(_ keyID: String, appID: String, clientDataHash: Data) async throws -> Data {
        try await generateAssertion(try await key(keyID), appID: appID, clientDataHash: clientDataHash)
    }

    /// Signs a request with any key. Its counter is on the disk before the signature exists, so it never repeats.
    public func generateAssertion(_ key: HardwareKey, appID: String, clientDataHash: Data) async throws -> Data {
        try key.stored.require(.signing)
        let counter = try await offload { try files.nextCounter(for: try key.publicKey.identifier) }
        let data = try AuthenticatorData.assertion(appID: appID, counter: counter)
        let signature = try await key.signature(for: try Self.nonce(data, clientDataHash))
        return CBOR.map(["signature": .bytes(signature.derRepresentation), "authenticatorData": .bytes(data)]).encoded
    }

    func requiredEnrollment() async throws -> HostFiles.Enrollment {
        guard let enrollment = try await offload({ try files.enrollment() }) else {
            throw HardwareKeyError(
                .notFound, advising: "This host is not enrolled. Enroll it with an authority first: \(step: .enroll).")
        }
        return enrollment
    }

    private func key(_ keyID: String) async throws -> HardwareKey {
        try await keys.requiredKey(named: try KeyID.bytes(keyID).hex)
    }

    static func check(clientDataHash: Data) throws {
        guard clientDataHash.count == 32 else {
            throw HardwareKeyError(
                .invalidInput, "The client data hash is a SHA-256 of 32 bytes, not \(clientDataHash.count).")
        }
    }

    private static func nonce(_ authenticatorData: Data, _ clientDataHash: Data) throws -> Data {
        try check(clientDataHash: clientDataHash)
        return try Hash.sha256.digest(authenticatorData + clientDataHash)
    }
}

extension Data {
    /// The SHA-256 of these bytes, as attestations and assertions take client data.
    public var clientDataHash: Data {
        get throws { try Hash.sha256.digest(self) }
    }
}
