public import FoundationEssentials
public import HardwareKeys
import HardwareKeysCrypto
import HardwareKeysEncoding

/// Checks attestations and assertions from TPM hosts and from Apple's App Attest. It needs no TPM.
///
/// It keeps no state. The methods that take an ``AttestationRegistry`` also see to challenges and counters.
public struct AttestationVerifier: Sendable {
    let appID: String
    let roots: TrustedRoots
    let policy: AttestationPolicy
    let clock: @Sendable () -> Date

    /// Creates a verifier.
    ///
    /// - Parameters:
    ///   - appID: What clients give as their app id. For Apple, the team id, a dot and the bundle id.
    ///   - roots: Your authority's root, Apple's App Attest root, or both. Assertions need none.
    ///   - policy: What to accept and demand.
    ///   - clock: The time at which certificates and challenges must be valid.
    public init(
        appID: String, roots: TrustedRoots, policy: AttestationPolicy = AttestationPolicy(),
        clock: @escaping @Sendable () -> Date = { Date() }
    ) {
        self.appID = appID
        self.roots = roots
        self.policy = policy
        self.clock = clock
    }

    /// Checks a `tpm` or `apple-appattest` attestation object, or WebAuthn's JSON with one inside.
    public func verify(attestation: Data, clientDataHash: Data) throws -> AttestedKey {
        try rejectingMalformed("attestation", attestation) {
            let object = try CBOR(parsing: try Self.browsersField("attestationObject", in: attestation) ?? attestation)
            let signed = try object.bytes("authData")
            let data = try AuthenticatorData(
                parsing: signed, isAttestation: true, mayBeApples: object["fmt"] == "apple-appattest")
            guard let statement = object["attStmt"], let credential = data.credential,
                object["fmt"] == "tpm" || object["fmt"] == "apple-appattest"
            else { throw Failure.malformed("Its format is neither tpm nor apple-appattest.") }
            let evidence = Evidence(
                statement: statement, leaf: try trustedLeaf(of: statement), signed: signed + clientDataHash,
                credential: credential, data: data)
            let key = object["fmt"] == "tpm" ? try verifyTPM(evidence) : try verifyApple(evidence)
            try data.check(appID: appID)
            guard key.hostID != nil || !policy.requiresHostID else { throw HardwareKeyError.missingHostID }

            return key
        }
    }

    /// Checks an assertion. Store the counter of the result, for the next one.
    public func verify(assertion: Data, clientDataHash: Data, from key: P256PublicKey, previousCounter: UInt32) throws
        -> VerifiedAssertion
    {
        let data = try authenticatorData(of: assertion, clientDataHash: clientDataHash, from: key, isApples: nil).data
        guard data.counter > previousCounter else { throw HardwareKeyError.replayed }
        return VerifiedAssertion(
            counter: data.counter, bundleVersion: data.bundleVersion, validationCategory: data.validationCategory)
    }

    /// Checks the signature and the app id.
    ///
    /// - Parameter isApples: Whether Apple attested the key; nil if that is not known.
    func authenticatorData(of assertion: Data, clientDataHash: Data, from key: P256PublicKey, isApples: Bool?) throws
        -> (
            data: AuthenticatorData, isWebAuthns: Bool
        )
    {
        try rejectingMalformed("assertion", assertion) {
            let (signed, encodedSignature) = try Self.parts(of: assertion)
            let data = try AuthenticatorData(parsing: signed, isAttestation: false, mayBeApples: isApples != false)
            let (signature, message) = (try P256Signature(derRepresentation: encodedSignature), signed + clientDataHash)
            // App Attest hashes the message once more than WebAuthn does.
            let mayBeWebAuthns = data.isInWebAuthnsForm && isApples != true
            let isWebAuthns = try mayBeWebAuthns && key.accepts(signature, for: message)
            guard try isWebAuthns || key.accepts(signature, for: try Hash.sha256.digest(message)) else {
                throw HardwareKeyError(
                    .invalidSignature, "The assertion was not signed by this key over this client data.")
            }
            try data.check(appID: appID)
            return (data, isWebAuthns)
        }
    }

    private static func parts(of assertion: Data) throws -> (authenticatorData: Data, signature: Data) {
        if let data = try browsersField("authenticatorData", in: assertion),
            let signature = try browsersField("signature", in: assertion)
        {
            return (data, signature)
        }
        let object = try CBOR(parsing: assertion)
        return (try object.bytes("authenticatorData"), try object.bytes("signature"))
    }

    /// From a credential as WebAuthn's `toJSON()` gives it. Nil when the message is no JSON.
    private static func browsersField(_ name: String, in message: Data) throws -> Data? {
        guard message.normalizedText.first(where: { !$0.isWhiteSpace }) == UInt8(ascii: "{") else { return nil }
        let credential = try JSON.decode(JSONValue.self, from: message)
        guard let field = (credential?["response"] ?? credential)?[name]?.bytes else {
            throw Failure.malformed("The JSON has no response.\(name) in Base64url.")
        }
        return field
    }

    private func trustedLeaf(of statement: CBOR) throws -> Certificate {
        guard case .array(let items)? = statement["x5c"], (1...8).contains(items.count) else {
            throw Failure.malformed("It has no certificate chain.")
        }
        let chain = try items.map { item in
            guard case .bytes(let der) = item, let certificate = try Certificate(der: der) else {
                throw Failure.malformed("A certificate in it cannot be read.")
            }
            return certificate
        }
        try roots.verify(
            chain[0], intermediates: Array(chain.dropFirst()), at: clock(),
            remedy: "Trust the root.pem of the authority that enrolled the host, or Apple's root.")
        return chain[0]
    }
}

/// An attestation whose certificate chain, and nothing else, has been verified.
struct Evidence {
    let statement: CBOR
    let leaf: Certificate
    /// The authenticator data and the client data hash, which the statement must cover.
    let signed: Data
    let credential: AuthenticatorData.Credential
    let data: AuthenticatorData
}

extension HardwareKeyError {
    static let replayed = Self(
        .replayedAssertion,
        advising:
            "The assertion's counter is not above the last one accepted. It is a replay, or was overtaken: make a new one, or give the verifier a wider \(step: .replayWindow)."
    )
    static let otherClientData = Self(
        .wrongClientData, "The attestation was made for other client data, or its authenticator data was changed.")
    static let otherKey = Self(.keyMismatch, "The attestation vouches for another key than the one that it presents.")
}
