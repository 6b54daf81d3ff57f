import FoundationEssentials
import HardwareKeys
import HardwareKeysAttesting
import HardwareKeysEncoding
import HardwareKeysSystem

/// A TPM has several endorsement keys, each of which would give its host another id. This leaves it one.
enum EndorsementRestriction: Equatable {
    case kind(EndorsementKeyKind)
    case allowList

    var word: String { if case .kind(let kind) = self { kind.rawValue } else { "allow-list" } }
}

extension AttestationAuthority {
    /// Enrolls no more of this host. The certificates that it has stay valid, so revoke it in each registry too.
    public func revoke(hostID: String) throws {
        try files.addRule("", at: files.revocation(of: try HostID(parsing: hostID)))
    }

    /// Takes only this kind of endorsement key from now on, so that a revoked host cannot return under another id.
    public func restrict(to endorsementKey: AttestationService.EndorsementKey) throws {
        guard let kind = endorsementKey.kind else {
            throw HardwareKeyError(.invalidInput, "An automatic choice restricts nothing. Name one kind of key.")
        }
        try restrict(to: .kind(kind))
    }

    /// Takes only the keys on the allow-list from now on, whatever their makers certify. It replaces ``restrict(to:)``.
    public func restrictToAllowList() throws { try restrict(to: .allowList) }

    package var isRestricted: Bool {
        get throws { try restriction() != nil || !trustsAnyMaker }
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
