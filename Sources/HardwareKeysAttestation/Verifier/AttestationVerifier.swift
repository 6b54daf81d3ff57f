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

    /// Checks a `tpm` or `apple-appattest` attestation object.
    public func verify(attestation: Data, clientDataHash: Data) throws -> AttestedKey {
        try rejectingMalformed("attestation", attestation) {
            let object = try CBOR(parsing: attestation)
            let signed = try object.bytes("authData")
            let data = try AuthenticatorData(parsing: signed, isAttestation: true)
            guard let statement = object["attStmt"], let credential = data.credential,
                object["fmt"] == "tpm" || object["fmt"] == "apple-appattest"
            else { throw Failure.malformed("Its format is neither tpm nor apple-appattest.") }
            let evidence = Evidence(
                statement: statement, leaf: try trustedLeaf(of: statement), signed: signed + clientDataHash,
                credential: credential, counter: data.counter)
            let key = object["fmt"] == "tpm" ? try verifyTPM(evidence) : try verifyApple(evidence)
            try data.check(appID: appID)
            return key
        }
    }

    /// Checks an assertion, and returns its counter for you to store.
    public func verify(assertion: Data, clientDataHash: Data, from key: P256PublicKey, previousCounter: UInt32) throws
        -> UInt32
    {
        let counter = try counter(of: assertion, clientDataHash: clientDataHash, from: key)
        guard counter > previousCounter else { throw HardwareKeyError.replayed }
        return counter
    }

    func counter(of assertion: Data, clientDataHash: Data, from key: P256PublicKey) throws -> UInt32 {
        try rejectingMalformed("assertion", assertion) {
            let object = try CBOR(parsing: assertion)
            let signed = try object.bytes("authenticatorData")
            let data = try AuthenticatorData(parsing: signed, isAttestation: false)
            guard
                try key.accepts(
                    try P256Signature(derRepresentation: try object.bytes("signature")),
                    for: try Hash.sha256.digest(signed + clientDataHash))
            else {
                throw HardwareKeyError(
                    .invalidSignature, "The assertion was not signed by this key over this client data.")
            }
            try data.check(appID: appID)
            return data.counter
        }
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
    let counter: UInt32
}

extension HardwareKeyError {
    static let replayed = Self(
        .replayedAssertion,
        "The assertion's counter is not above the last one accepted. It is a replay, or was overtaken; make a new one.")
    static let otherClientData = Self(
        .wrongClientData, "The attestation was made for other client data, or its authenticator data was changed.")
    static let otherKey = Self(.keyMismatch, "The attestation vouches for another key than the one that it presents.")
}
