public import FoundationEssentials
public import HardwareKeys
import HardwareKeysCrypto
import HardwareKeysEncoding

/// A key that a verifier has accepted for one app.
public struct RegisteredKey: Sendable, Hashable, Codable {
    /// The SHA-256 of the public key, in Base64.
    public let keyID: String
    /// The app that it was attested for.
    public var appID: String
    /// The key that signs its assertions.
    public let publicKey: P256PublicKey
    /// `tpm` or `apple-appattest`.
    public var format: String
    /// When it was registered, to the second.
    public var registered: Date
    /// The highest counter accepted so far. From a check, the counter of that assertion.
    public var counter: UInt32
    /// Whether it has been revoked.
    public var isRevoked: Bool
    /// The host that it lives in, if that is known.
    public var hostID: String?
    /// As ``AttestedKey/bundleVersion``, from the attestation or assertion that was just checked. It is not stored.
    public internal(set) var bundleVersion: String?
    /// As ``AttestedKey/validationCategory``, likewise.
    public internal(set) var validationCategory: UInt32?

    /// Creates a record, for example in a registry of your own.
    public init(
        appID: String, publicKey: P256PublicKey, format: String, registered: Date, counter: UInt32, isRevoked: Bool
    ) throws {
        keyID = try publicKey.keyID
        self.appID = appID
        self.publicKey = publicKey
        self.format = format
        self.registered = registered
        self.counter = counter
        self.isRevoked = isRevoked
    }
}

/// What a verifier must remember: challenges, keys, counters and revocations. ``SQLRegistry`` is one.
///
/// Each method must be atomic among all servers. Those that take a challenge use it up only if they succeed, and throw
/// `unknownChallenge`, `usedChallenge` or `expiredChallenge` if it is not fresh.
public protocol AttestationRegistry: Sendable {
    /// Remembers a challenge.
    func add(challenge: String, expiring: Date) async throws

    /// Adds a key. Throws `revokedKey` or `alreadyExists` rather than reset its counter.
    func add(_ key: RegisteredKey, using challenge: String, at now: Date) async throws

    /// Accepts, once, a counter that rises, or that was skipped and is at most `window` below the highest. Otherwise it throws
    /// `replayedAssertion`, or `revokedKey`.
    func accept(_ counter: UInt32, of key: RegisteredKey, window: Int, using challenge: String, at now: Date)
        async throws

    /// Uses up a challenge for a key that keeps no counter, as WebAuthn allows. Throws `revokedKey`, or
    /// `replayedAssertion` unless the stored counter is 0.
    func admitWithoutCounter(_ key: RegisteredKey, using challenge: String, at now: Date) async throws

    /// The key with this id, if it is registered for this app.
    func key(id keyID: String, appID: String) async throws -> RegisteredKey?

    /// All keys, revoked ones included.
    func keys() async throws -> [RegisteredKey]

    /// Bars a key from every app for good. Throws `notFound` if it is not registered.
    func revoke(keyID: String) async throws

    /// Whether any host is revoked, so that a TPM key without a host id may be that one's. False if it keeps no hosts.
    func hasRevokedHost() async throws -> Bool
}

extension AttestationRegistry {
    /// Makes and remembers a challenge that can be used once: 43 characters of Base64url.
    public func makeChallenge(lifetime: Duration = .seconds(300)) async throws -> String {
        var challenge = "-"
        // A leading dash would look like an option.
        while challenge.hasPrefix("-") { challenge = try OpenSSL.randomData(count: 32).base64URL }
        try await add(challenge: challenge, expiring: Date() + lifetime / .seconds(1))
        return challenge
    }
}

extension AttestationVerifier {
    /// Checks an attestation, uses up its challenge and registers its key.
    ///
    /// `clientData` is any bytes that contain the challenge; the client attested their SHA-256.
    @discardableResult
    public func register(attestation: Data, clientData: Data, challenge: String, in registry: some AttestationRegistry)
        async throws -> RegisteredKey
    {
        let attested = try verify(
            attestation: attestation, clientDataHash: try Self.hash(clientData, containing: challenge))
        guard let publicKey = attested.publicKey else {
            throw HardwareKeyError(.unfitKey, "The attestation is genuine, but only P-256 keys can be registered.")
        }
        guard !attested.isOwedHostID || policy.allowsMissingHostID else { throw HardwareKeyError.hostCannotBeRevoked }
        let now = clock()
        var key = try RegisteredKey(
            appID: appID, publicKey: publicKey, format: attested.format,
            registered: Date(timeIntervalSince1970: Double(now.wholeSeconds)),
            counter: attested.counter, isRevoked: false)
        key.hostID = attested.hostID
        try await registry.add(key, using: challenge, at: now)
        (key.bundleVersion, key.validationCategory) = (attested.bundleVersion, attested.validationCategory)
        return key
    }

    /// Checks an assertion by a registered key, uses up its challenge and advances the key's counter.
    @discardableResult
    public func check(
        assertion: Data, clientData: Data, challenge: String, keyID: String, in registry: some AttestationRegistry
    ) async throws -> RegisteredKey {
        let hash = try Self.hash(clientData, containing: challenge)
        guard var key = try await registry.key(id: try KeyID.bytes(keyID).base64EncodedString(), appID: appID) else {
            throw HardwareKeyError(
                .unknownKey,
                "No key \(keyID.quoted) is registered for the app id \(appID.quoted). Check both, or register the key.")
        }
        let isApples = key.format == Self.appleFormat
        let (data, isWebAuthns) = try authenticatorData(
            of: assertion, clientDataHash: hash, from: key.publicKey, isApples: isApples)
        guard key.hostID != nil || !policy.requiresHostID else { throw HardwareKeyError.missingHostID }
        if key.hostID == nil, !isApples, !policy.allowsMissingHostID,
            try await registry.hasRevokedHost()
        {
            throw HardwareKeyError.hostCannotBeRevoked  // It may be that host's.
        }
        if isWebAuthns, data.counter == 0 {
            try await registry.admitWithoutCounter(key, using: challenge, at: clock())
        } else {
            try await registry.accept(data.counter, of: key, window: policy.replayWindow, using: challenge, at: clock())
        }
        key.counter = data.counter
        key.bundleVersion = isApples ? data.bundleVersion : nil
        key.validationCategory = isApples ? data.validationCategory : nil
        return key
    }

    static func hash(_ clientData: Data, containing challenge: String) throws -> Data {
        try Limit.checkName(challenge, "challenge")
        guard clientData.firstRange(of: challenge.utf8Data) != nil else {
            throw HardwareKeyError(
                .wrongClientData, "The client data does not contain the challenge. The client must put it in as it is.")
        }
        return try Hash.sha256.digest(clientData)
    }
}
