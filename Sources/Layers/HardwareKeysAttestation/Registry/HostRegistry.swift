public import FoundationEssentials
public import HardwareKeys

/// A host that has registered a key, has given a good quote, or was revoked.
public struct RegisteredHost: Sendable, Hashable, Codable {
    /// What is kept of a quote that was accepted.
    public struct LastQuote: Sendable, Hashable, Codable {
        /// When it was checked, to the second.
        public var checked: Date
        /// The PCRs that it covered.
        public var bootState: BootState
        /// Whether Secure Boot was on, if it proved either.
        public var secureBoot: Bool?

        /// Creates a record, for example in a registry of your own.
        public init(checked: Date, bootState: BootState, secureBoot: Bool?) {
            (self.checked, self.bootState, self.secureBoot) = (checked, bootState, secureBoot)
        }
    }

    /// The SHA-256 of its endorsement key, in hex.
    public var hostID: String
    /// The keys that it has registered.
    public var keyIDs: [String]
    /// Its last good quote.
    public var lastQuote: LastQuote?
    /// Whether it has been revoked.
    public var isRevoked: Bool

    /// Creates a record, for example in a registry of your own.
    public init(hostID: String, keyIDs: [String], lastQuote: LastQuote?, isRevoked: Bool) {
        (self.hostID, self.keyIDs, self.lastQuote, self.isRevoked) = (hostID, keyIDs, lastQuote, isRevoked)
    }
}

/// A registry that knows hosts too. It stores each key's `hostID`, and throws `revokedHost` for all keys of a revoked one.
public protocol HostRegistry: AttestationRegistry {
    /// Uses up the challenge, and keeps the quote as its host's last good one if that has an id. Throws `revokedHost`.
    func record(_ quote: VerifiedQuote, using challenge: String, at now: Date) async throws

    /// All hosts, revoked ones included.
    func hosts() async throws -> [RegisteredHost]

    /// Bars a host's quotes and all of its keys, present and future, for good.
    ///
    /// Throws `notFound` for a host that it has not seen, since a mistyped id would bar nobody.
    ///
    /// - Returns: Whether the host was known.
    @discardableResult
    func revoke(hostID: String) async throws -> Bool
}

extension HostRegistry {
    /// Looks through all hosts.
    public func hasRevokedHost() async throws -> Bool { try await hosts().contains(where: \.isRevoked) }
}
