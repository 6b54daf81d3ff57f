package import FoundationEssentials
package import HardwareKeys
import HardwareKeysCrypto
import HardwareKeysEncoding
package import HardwareKeysTPM2Wire

/// One command of a TPM policy.
package enum PolicyStep: Hashable, Sendable {
    case authorize(PolicyAuthority)
    case pcr(BootState)
    case counter(CounterLimit)
    case signed(by: Signer)
    case authValue

    /// - Parameter counter: Nil for a key in a store that revokes by other means.
    fileprivate init?(_ condition: Condition, counter: CounterLimit?) throws {
        switch condition {
        case .pin, .securityKey: self = .authValue
        case .bootState(let state): self = .pcr(state)
        case .bootAuthority(let key): self = .authorize(PolicyAuthority(point: key.x963Representation))
        case .kernelAuthority(let key): self = .authorize(PolicyAuthority(key))
        case .approver, .presence:
            guard let signer = try condition.signer else {
                throw HardwareKeyError(
                    .unsupported, "Nobody can sign for \(condition.kind.facts.noun), so it cannot be enforced.")
            }
            self = .signed(by: signer)
        case .revocable:
            guard let counter else { return nil }
            self = .counter(counter)
        }
    }

    /// The order of the steps, for the digest and the session alike. Stored keys hold the digest, so a new step may go
    /// anywhere but no two may change places.
    fileprivate var position: (Int, Int) {
        switch self {
        case .authorize: (0, 0)  // It discards what came before it.
        case .pcr: (1, 0)
        case .counter: (2, 0)
        case .signed(let signer): (3, signer.kind.rawValue)
        case .authValue: (4, 0)
        }
    }

    fileprivate func extend(_ policy: inout PolicyDigest) throws {
        switch self {
        case .authorize(let authority):
            try policy.extend(.policyAuthorize, name: try authority.key.name, reference: authority.reference)
        case .pcr(let state): try policy.extend(registers: state.registers)
        case .counter(let counter): try policy.extend(.policyNV, try counter.policyArgument)
        case .signed(let signer):
            try policy.extend(.policySigned, signer: signer.key.x963Representation, signer.policyReference)
        case .authValue: try policy.extend(.policyAuthValue)
        }
    }
}

/// The policy that makes a TPM demand all of a key's conditions together.
package struct KeyPolicy: Sendable {
    /// Marks an HMAC key as one for deriving, where no edit can remove it. No session can reach this digest.
    package static var derivationMark: Data {
        get throws { try Hash.sha256.digest("hwkey derivation key v1".utf8Data) }
    }

    package let steps: [PolicyStep]
    /// The commands that a session must name. Those of the ADMIN role are allowed no other way.
    package let namedCommands: [CommandCode]
    /// The digest after all steps, alone and with each named command.
    package let branches: [Data]

    /// Nil when the key's auth value is enough, so that other tools can use the key.
    package init?(_ options: KeyOptions, origin: KeyOrigin = .generated, counter: CounterLimit? = nil) throws {
        let access = options.accessControl
        // Each discards the policy before it, so the TPM would demand only one.
        guard access.bootAuthority == nil || access.kernelAuthority == nil else {
            throw HardwareKeyError(.unsupported, "A key can have a boot authority or a kernel authority. Choose one.")
        }
        let all = try access.all.compactMap { try PolicyStep($0, counter: counter) }.sorted {
            $0.position < $1.position
        }
        steps = all.reduce(into: []) { if $0.last != $1 { $0.append($1) } }
        guard steps.contains(where: { $0 != .authValue }) else { return nil }

        var policy = PolicyDigest()
        for step in steps { try step.extend(&policy) }
        // A sealed secret is never certified and keeps its PIN, so it needs no choice of commands.
        guard options.algorithm != .sealed else {
            (namedCommands, branches) = ([], [policy.value])
            return
        }
        // An imported key is not fixed to its TPM, so with an open branch its boot authority could approve TPM2_Duplicate.
        let isImported = origin == .imported
        let uses: [CommandCode] =
            options.algorithm.shape.map { [.sign, $0.isRSA ? .rsaDecrypt : .ecdhZGen] } ?? [.hmac, .hmacStart]
        namedCommands = (isImported ? uses : [.certify]) + [.objectChangeAuth]
        let mark = options.usage == .derivation ? [try Self.derivationMark] : []
        branches = try (isImported ? [] : [policy.value]) + namedCommands.map(policy.naming) + mark
    }

    package var digest: Data {
        get throws { try branches.count == 1 ? branches[0] : PolicyDigest.either(branches) }
    }

    /// Whether the TPM lets nothing but this policy use the key. With userWithAuth the auth value alone would do.
    package func governs(_ key: PublicArea) throws -> Bool {
        try key.nameAlgorithm == TPMAlgorithm.sha256 && key.authPolicy == digest
            && key.attributes.intersection([.userWithAuth, .adminWithPolicy]) == .adminWithPolicy
    }

    /// The policy that a boot authority approves for these register values.
    package static func approvedPolicy(registers: [Int: Data]) throws -> Data {
        var policy = PolicyDigest()
        try policy.extend(registers: registers)
        return policy.value
    }
}

extension Signer {
    package var policyReference: Data { reference ?? ApprovalReference.use }

    /// What it signs for PolicySigned.
    package func challenge(nonce: Data, seconds: Int32) -> Data { nonce + Data(bigEndian: seconds) + policyReference }
}

extension PolicyAuthority {
    package init(_ key: KernelAuthority) { self.init(rsaModulus: key.modulus, exponent: key.exponent) }
}
