public import FoundationEssentials
package import HardwareKeys
package import HardwareKeysCrypto
import HardwareKeysEncoding
package import HardwareKeysIdentity
import HardwareKeysProvenance
import HardwareKeysSystem
import HardwareKeysTPM2Wire

extension AttestationService {
    /// Carries one message to ``AttestationAuthority/answer(_:in:)``, and returns the answer.
    public typealias Transport = @Sendable (Data) async throws -> Data

    /// Does the whole enrollment, unless the host has a good one from this authority. It keeps the roots, for checking its certificates.
    ///
    /// - Parameters:
    ///   - roots: The authority's `root.pem`, which you have got by a way that you trust.
    ///   - endorsementKey: As for ``enrollmentRequest(endorsementKey:certificate:)``.
    ///   - certificate: The same.
    ///   - transport: It need not be trusted.
    /// - Returns: Whether it enrolled. The host's id is then ``hostID``.
    @discardableResult
    public func join(
        trusting roots: TrustedRoots, endorsementKey: EndorsementKey = .automatic, certificate: Data? = nil,
        via transport: Transport
    )
        async throws -> Bool
    {
        let isNeeded = try await !hasGoodEnrollment(under: roots)
        if isNeeded {
            try await enroll(under: roots, endorsementKey, certificate, via: transport)
        } else {
            _ = try await isAdmitted(via: transport)  // The authority's registry may not know of it yet.
        }
        try await offload { try files.setRoots(roots.certificates.map(\.pem).joined().utf8Data) }
        return isNeeded
    }

    /// Throws for any other refusal, such as that of a revoked host.
    package func isAdmitted(via transport: Transport) async throws -> Bool {
        do { _ = try await askForChallenge(via: transport) } catch  where error.hardwareKeyCode == .hostNotAdmitted {
            return false
        }
        return true
    }

    package func joinedRoots() async throws -> TrustedRoots {
        guard let pem = try await offload({ try files.roots() }) else {
            throw HardwareKeyError(
                .notFound, advising: "This host has not joined an authority. First use \(step: .join).")
        }
        return try TrustedRoots(parsing: pem)
    }

    /// Has the authority certify `key` for TLS, and checks what comes back. An enrollment that nears its end is renewed first.
    ///
    /// - Parameter names: Empty for all that the host is admitted with.
    package func tlsCertificate(for key: HardwareSigningKey, names: [AlternativeName], via transport: Transport)
        async throws
        -> Certificate
    {
        let roots = try await joinedRoots()
        if let due = try await enrollmentCertificate()?.renewalTime, due < Date() {
            // It may need options that only its owner knows, and the present one may still serve.
            try? await enroll(under: roots, .automatic, nil, via: transport)
        }
        let demands = try await askForChallenge(via: transport)
        let (challenge, nonce, asked) = (demands[0], try OpenSSL.randomData(count: 32), AlternativeName.encode(names))
        let hash = try FleetMessage.clientDataHash(challenge: challenge, nonce: nonce, names: asked)
        let attestation = try await attestKey(key, appID: FleetMessage.appID, clientDataHash: hash)
        let log = demands[2] == Data([1]) ? try await BootLog.read(at: eventLog) : nil
        let quote =
            demands[1].isEmpty
            ? Data() : try await quote(of: Set(demands[1].map(Int.init)), clientDataHash: hash, log: log)
        let answer = try await ask(
            FleetMessage(.askForCertificate, challenge, nonce, asked, attestation, quote), for: .certificate,
            via: transport)

        guard let leaf = try Certificate(der: answer[0]), let root = try Certificate(der: answer[1]),
            try TLSRoot.isVouchedFor(root, signature: answer[2], by: roots)
        else {
            throw HardwareKeyError(
                .untrustedCertificate,
                advising:
                    "The certificate is not from an authority that this host has joined. Check the transport, or use \(step: .join)."
            )
        }
        try TrustedRoots(encodings: [root.der]).verify(
            leaf, intermediates: [], at: Date(), remedy: "Check the transport.")
        guard try leaf.publicKey?.hasSamePublicKey(as: key.publicKey.raw.openSSLKey) == true,
            leaf.serialNumber?.suffix(16) == hash.prefix(16)
        else {
            throw HardwareKeyError(
                .keyMismatch, "The certificate answers another request than this one. Check the transport.")
        }
        return leaf
    }

    private func hasGoodEnrollment(under roots: TrustedRoots) async throws -> Bool {
        do {
            guard let certificate = try await enrollmentCertificate(), let due = certificate.renewalTime, Date() < due,
                try CertifiedSigner(certificate: certificate.der, roots: roots, at: Date()).hostID != nil
            else { return false }
            _ = try await quote(of: [0], clientDataHash: Data(count: 32), log: nil)
            return true
        } catch
            where error.hardwareKeyCode?.category == .rejected
            || [.damaged, .foreignKey].contains(error.hardwareKeyCode)
        {
            return false
        }
    }

    private func enroll(
        under roots: TrustedRoots, _ endorsementKey: EndorsementKey, _ certificate: Data?, via transport: Transport
    ) async throws {
        let request = try await enrollmentRequest(endorsementKey: endorsementKey, certificate: certificate)
        let key = try PublicArea(parsing: try EnrollmentRequest(parsing: request).attestationKey)
        do {
            try await finishEnrollment(of: key, asking: request, under: roots, via: transport)
        } catch {
            try? await ignoringCancellation { try files.removePending(name: try key.name) }
            throw error
        }
    }

    private func finishEnrollment(
        of key: PublicArea, asking request: Data, under roots: TrustedRoots, via transport: Transport
    ) async throws {
        let response = try EnrollmentResponse(
            parsing: try await ask(FleetMessage(.enroll, request), for: .enrollment, via: transport)[0])
        // Whoever has seen the request can encrypt an answer to this TPM.
        try await finish(response) { certificate in
            _ = try CertifiedSigner(certificate: certificate.der, roots: roots, at: Date())
            guard try response.attestationKeyName == key.name,
                try certificate.publicKey?.hasSamePublicKey(as: key.openSSLKey) == true
            else {
                throw HardwareKeyError(
                    .keyMismatch, "The answer certifies another key than this host's. Check the transport.")
            }
        }
    }

    private func askForChallenge(via transport: Transport) async throws -> [Data] {
        try await ask(
            FleetMessage(.askForChallenge, try await requiredEnrollment().certificate), for: .challenge, via: transport)
    }

    private func ask(_ message: FleetMessage, for kind: FleetMessage.Kind, via transport: Transport) async throws
        -> [Data]
    {
        let (received, answer): (Data, FleetMessage)
        received = try await transport(try message.encoded())
        do { answer = try FleetMessage(parsing: received) } catch  where error.hardwareKeyCode != .newerVersion {
            throw HardwareKeyError(
                .authorityUnavailable, advising: "What came back is no answer of an authority. \(error)")
        }
        if let refusal = answer.refusal { throw refusal }
        guard answer.kind == kind else {
            throw HardwareKeyError(.authorityUnavailable, "The answer does not fit the question. Check the transport.")
        }
        return answer.fields
    }
}
