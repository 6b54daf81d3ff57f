import FoundationEssentials
import HardwareKeys
import HardwareKeysCrypto
import HardwareKeysEncoding
import HardwareKeysProvenance
import HardwareKeysSystem
import HardwareKeysTPM2Wire

/// A TPM has several endorsement keys, each of which would give its host another id. This leaves it one.
enum EndorsementRestriction: Equatable {
    case kind(EndorsementKeyKind)
    case allowList
    /// Keys on the allow-list may be of any kind.
    case certifiedKind(EndorsementKeyKind)

    var word: String { if case .kind(let kind) = self { kind.rawValue } else { "allow-list" } }
}

extension AttestationAuthority {
    /// Enrolls no more of this host. The certificates that it has stay valid, so revoke it in each registry too.
    ///
    /// - Parameters:
    ///   - hostID: The host's id.
    ///   - unseen: Allows one that has neither enrolled here nor is on the allow-list. Otherwise that throws `notFound`.
    public func revoke(hostID: String, unseen: Bool = false) throws {
        let host = try HostID(parsing: hostID)
        guard try unseen || knows(host) else {
            throw HardwareKeyError(
                .notFound,
                advising:
                    "This authority has no record of the host \(host.text), so nothing was revoked. Check the id. If it is right, give \(step: .unseen)."
            )
        }
        try files.addRule("", at: files.revocation(of: host))
    }

    func knows(_ host: HostID) throws -> Bool {
        try [files.sighting(of: host), files.revocation(of: host)].contains(where: FileSystem.exists)
            || files.allows(keyWithDigest: host.bytes)
    }

    /// Takes only this kind of endorsement key from now on, so that a revoked host cannot return under another id.
    public func restrict(to endorsementKey: AttestationService.EndorsementKey) throws {
        guard let kind = endorsementKey.kind else {
            throw HardwareKeyError(.invalidInput, "An automatic choice restricts nothing. Name one kind of key.")
        }
        try restrict(to: .kind(kind))
    }

    /// Takes only the keys on the allow-list from now on, whatever their manufacturers certify. It replaces ``restrict(to:)``.
    package func restrictToAllowList() throws { try restrict(to: .allowList) }

    /// The one kind of key that manufacturers' certificates are taken for. The first host that enrolls by one decides it.
    func usualKind() throws -> EndorsementKeyKind? {
        guard let word = try FileSystem.contents(of: files.usualKind, limit: Limit.smallFile)?.pastedText else {
            return nil
        }
        guard let kind = EndorsementKeyKind(rawValue: word) else {
            throw HardwareKeyError(
                .damaged,
                advising:
                    "\(files.usualKind.quoted) names no kind of endorsement key. Restore it, or use \(step: .restrictAuthority)."
            )
        }
        return kind
    }

    /// False if it was settled meanwhile.
    func settleUsualKind(on key: PublicArea) throws -> Bool {
        guard try FileSystem.names(in: files.revokedHosts).isEmpty else {
            throw HardwareKeyError(
                .invalidInput,
                advising:
                    "This authority has revoked a host, which could return with another of its endorsement keys. Name the kind that your hosts enrolled with: \(step: .restrictAuthority)."
            )
        }
        do {
            try files.raiseVersion()
            return try FileSystem.create(files.usualKind, with: (key.key.kind + "\n").utf8Data)
        } catch {
            throw error.reworded {
                "The authority must note which kind of endorsement key it takes, or be told with \(step: .restrictAuthority). \($0)"
            }
        }
    }

    private func restrict(to restriction: EndorsementRestriction) throws {
        try files.addRule(restriction.word + "\n", at: files.restriction)
    }

    func restriction() throws -> EndorsementRestriction? {
        guard let word = try FileSystem.contents(of: files.restriction, limit: Limit.smallFile)?.pastedText else {
            return nil
        }
        let known = EndorsementKeyKind.allCases.map(EndorsementRestriction.kind) + [.allowList]
        guard let restriction = known.first(where: { $0.word == word }) else {
            throw HardwareKeyError(
                .damaged, "\(files.restriction.quoted) names no kind of endorsement key. Restrict the authority again.")
        }
        return restriction
    }
}
