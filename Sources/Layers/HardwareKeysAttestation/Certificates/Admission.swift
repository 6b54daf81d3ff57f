package import FoundationEssentials
public import HardwareKeys
import HardwareKeysEncoding
public import HardwareKeysIdentity

extension AttestationAuthority {
    /// What a host's TLS certificates may say, and what it must prove for each.
    public struct Admission: Sendable, Hashable {
        static let lifetimes = Duration.seconds(10)...Duration.seconds(397 * 86400)
        static let mostNames = 100

        /// The first host name is also the certificate's common name.
        public var names: [AlternativeName]
        /// From 10 seconds to 397 days. A revoked host is shut out after this time.
        public var lifetime: Duration
        /// The values that a fresh quote must show.
        public var bootState: BootState?
        /// Whether a fresh quote must prove that Secure Boot was on.
        public var requiresSecureBoot: Bool

        /// Creates one that by default demands nothing of the boot.
        public init(
            names: [AlternativeName], lifetime: Duration = .seconds(86400), bootState: BootState? = nil,
            requiresSecureBoot: Bool = false
        ) {
            (self.names, self.lifetime, self.bootState, self.requiresSecureBoot) = (
                names, lifetime, bootState, requiresSecureBoot
            )
        }

        func check() throws {
            guard (1...Self.mostNames).contains(names.count), Self.lifetimes.contains(lifetime) else {
                throw HardwareKeyError(
                    .invalidInput,
                    "A host is admitted with 1 to \(Self.mostNames) names, for certificates that last from 10 seconds to 397 days."
                )
            }
            try Limit.check(AlternativeName.encode(names).count, atMost: 16 << 10, "The list of names")
        }
    }

    /// A host that has enrolled, is admitted or was revoked.
    package struct Host: Sendable {
        /// The SHA-256 of its endorsement key, in hex.
        package let hostID: String
        /// Nil unless it is admitted.
        package internal(set) var admission: Admission?
        /// Whether it has been revoked.
        package internal(set) var isRevoked = false
        /// The last TLS certificate that it was given, as DER.
        package internal(set) var lastCertificate: Data?
    }
}
