public import FoundationEssentials
public import HardwareKeys

/// A key whose attestation checked out. Everything here but the receipt comes from signed bytes.
public struct AttestedKey: Sendable {
    /// `tpm` or `apple-appattest`.
    public let format: String
    /// The key as a SubjectPublicKeyInfo, whatever its kind.
    public let derRepresentation: Data
    /// The key, if it is on P-256. Only such keys make assertions; Windows mostly attests RSA keys.
    public let publicKey: P256PublicKey?
    /// The counter at the time of attestation.
    public let counter: UInt32
    /// For `tpm`, the manufacturer in the certificate, such as `id:49465800`.
    public internal(set) var tpmManufacturer: String?
    /// For `tpm`, the model in the certificate.
    public internal(set) var tpmModel: String?
    /// For `tpm`, the host's id, if its certificate has one.
    public internal(set) var hostID: String?
    var isOwedHostID = false
    /// For `apple-appattest`, whether it comes from the development environment.
    public internal(set) var isDevelopment = false
    /// For `apple-appattest`, the receipt for Apple's fraud metric. It has not been checked.
    public internal(set) var receipt: Data?
    /// For `apple-appattest` from iOS 27 on, the app's bundle version.
    public internal(set) var bundleVersion: String?
    /// For `apple-appattest` from iOS 27 on, Apple's number for how the app was distributed, such as 4 for the App Store.
    public internal(set) var validationCategory: UInt32?
}

/// What an assertion that checked out says. Only a key that Apple attested vouches for the app's details.
public struct VerifiedAssertion: Sendable {
    /// The counter to store.
    public let counter: UInt32
    /// As ``AttestedKey/bundleVersion``, for the app as it is now.
    public let bundleVersion: String?
    /// As ``AttestedKey/validationCategory``.
    public let validationCategory: UInt32?
}

/// What a verifier accepts and demands, beyond a genuine key.
public struct AttestationPolicy: Sendable {
    /// Conditions that the TPM must enforce on the key, so that each assertion also proves, say, the boot state.
    ///
    /// The boot state, boot authority and approver must be exactly the key's. A PIN may be there unasked, and can be
    /// demanded only together with one of those.
    public var accessControl: AccessControl
    /// Accepts statements signed with SHA-1, as Windows makes them.
    public var allowsSHA1: Bool
    /// Accepts Apple's development environment.
    public var allowsDevelopment: Bool
    /// How far below the highest counter so far an assertion's may be, up to 1,024. Each value is still accepted only once.
    ///
    /// Requests that are made at once overtake each other, and with 0 the slower ones are rejected. This
    /// applies to checks with a registry.
    public var replayWindow: Int
    /// Refuses keys whose host is unknown, which revoking a host could not bar: Apple's, and those of hosts that release
    /// 0.1.0 enrolled. For assertions, this applies to checks with a registry.
    public var requiresHostID = false
    /// Accepts a TPM's key whose host has no id. By default none is registered under a certificate from an `AttestationAuthority`, and none
    /// passes a check once the registry has revoked a host.
    public var allowsMissingHostID = false

    /// By default nothing more is demanded, and nothing weak is accepted.
    public init(
        accessControl: AccessControl = .unrestricted, allowsSHA1: Bool = false, allowsDevelopment: Bool = false,
        replayWindow: Int = 64
    ) {
        self.replayWindow = replayWindow
        self.accessControl = accessControl
        self.allowsSHA1 = allowsSHA1
        self.allowsDevelopment = allowsDevelopment
    }
}
