package import FoundationEssentials
import HardwareKeysEncoding

/// One thing that a key demands, with its parameters.
///
/// No switch over it has a default, so that the compiler names each place where a new kind must be enforced.
package enum Condition: Hashable, Sendable {
    case pin
    case bootState(BootState)
    case bootAuthority(P256PublicKey)
    case kernelAuthority(KernelAuthority)
    case approver(P256PublicKey)
    /// The credential is set when the key is made.
    case securityKey(credential: Incidental<Data>)
    case revocable
    /// It is filled in when the key is made.
    case presence(Incidental<UserPresence?>)

    /// In the order in which people are told of them. The raw value is the kind's bit in stored keys.
    package enum Kind: Int, CaseIterable, Sendable {
        case pin = 0
        case bootState = 1
        case bootAuthority = 2
        case kernelAuthority = 6
        case approver = 3
        case presence = 7
        case securityKey = 5
        case revocable = 4
    }

    /// What a kind of condition implies.
    package enum Trait: Sendable {
        /// It goes into the secret that the hardware demands, which a store gets as the PIN.
        case secret
        /// Each use involves a person.
        case asksSomeone
        /// Part of it is made together with the key, so no sender can set it up and no verifier can demand it.
        case madeWithKey
        /// It has a signer.
        case signed
        /// Its signer is asked through the authentication context's approver.
        case needsApprover
        /// It is met by an authority's approvals, which are read from files.
        case needsBootApprovals
    }

    package struct Facts: Sendable {
        package let noun: String
        /// Its property in `AccessControl`, which is also its key in JSON.
        let property: String
        /// For typing. Kinds with the same word take each other's place.
        package let word: String
        let traits: Set<Trait>
        /// The condition itself, for a kind that is only on or off.
        package var flag: Condition?
        /// How a vault can be lost to it without any fault of its owner's. Such a vault needs a recovery code.
        package let danger: String?
    }

    package var kind: Kind {
        switch self {
        case .pin: .pin
        case .bootState: .bootState
        case .bootAuthority: .bootAuthority
        case .kernelAuthority: .kernelAuthority
        case .approver: .approver
        case .securityKey: .securityKey
        case .revocable: .revocable
        case .presence: .presence
        }
    }

    /// Such as "PCRs 7,11".
    var summary: String {
        switch self {
        case .pin: "PIN"
        case .bootState(let state): "PCRs " + state.sortedRegisters.map { String($0.key) }.joined(separator: ",")
        case .bootAuthority(let key): "boot authority " + key.shortFingerprint
        case .kernelAuthority(let key): "kernel authority " + ((try? key.fingerprint) ?? "").prefix(12)
        case .approver(let key): "approver " + key.shortFingerprint
        case .securityKey: "security key"
        case .revocable: "revocable"
        case .presence: "user presence"
        }
    }

    /// Whether this demands all that `other` does.
    func includes(_ other: Condition) -> Bool {
        guard case .bootState(let state) = self, case .bootState(let wanted) = other else { return self == other }
        return wanted.differences(from: state.registers).isEmpty
    }

    /// What demands both. Nil if one key cannot.
    func merging(_ other: Condition) throws -> Condition? {
        guard case .bootState(let state) = self, case .bootState(let added) = other else {
            return self == other ? self : nil
        }
        return .bootState(try state.merging(added))
    }
}

extension Condition.Kind {
    package var facts: Condition.Facts {
        switch self {
        case .pin:
            .init(
                noun: "a PIN", property: "requiresPIN", word: "pin", traits: [.secret, .asksSomeone], flag: .pin,
                danger: nil)
        case .bootState:
            .init(
                noun: "a boot state", property: "bootState", word: "pcrs", traits: [],
                danger: "One firmware update can end a vault that is bound to PCRs")
        case .bootAuthority:
            .init(
                noun: "a boot authority", property: "bootAuthority", word: "boot-authority",
                traits: [.needsBootApprovals], danger: nil)
        case .kernelAuthority:
            .init(
                noun: "a kernel authority", property: "kernelAuthority", word: "boot-authority",
                traits: [.needsBootApprovals], danger: nil)
        case .approver:
            .init(
                noun: "an approver", property: "approver", word: "approver",
                traits: [.asksSomeone, .signed, .needsApprover], danger: nil)
        case .presence:
            .init(
                noun: "its user's presence", property: "requiresUserPresence", word: "presence",
                traits: [.asksSomeone, .signed, .madeWithKey], flag: .presence(Incidental(nil)),
                danger: "A vault that demands presence ends with the presence service's key")
        case .securityKey:
            .init(
                noun: "a security key", property: "requiresSecurityKey", word: "security-key",
                traits: [.secret, .asksSomeone, .madeWithKey], flag: .securityKey(credential: Incidental(Data())),
                danger: nil)
        case .revocable:
            .init(
                noun: "a revocation counter", property: "isRevocable", word: "revocable", traits: [.madeWithKey],
                flag: .revocable, danger: "Anyone who can open the TPM can end a revocable vault")
        }
    }
}

// MARK: Meeting it

extension Condition {
    package var signer: Signer? {
        get throws {
            switch self {
            case .approver(let key): return Signer(kind: kind, key: key)
            case .presence(let presence):
                guard let presence = presence.value else {
                    throw Failure.malformed("The key does not say whose presence it demands.")
                }
                return try presence.signer
            case .pin, .bootState, .bootAuthority, .kernelAuthority, .securityKey, .revocable: return nil
            }
        }
    }

    /// The key without whose signatures it cannot be met, if that can be one of a home's own.
    var approvingKey: P256PublicKey? {
        switch self {
        case .approver(let key), .bootAuthority(let key): key
        case .pin, .bootState, .kernelAuthority, .securityKey, .revocable, .presence: nil
        }
    }

    /// How its signer is asked. Nil if the key's context has no way to.
    func approver(for key: StoredKey) throws -> AuthenticationContext.Approver? {
        try presence?.approver(for: key) ?? key.authentication.terms.approver
    }

    /// With what it has to learn from the machine when a key is made.
    func prepared(forKeyNamed name: String?, in store: any HardwareKeyStore) async throws -> Condition {
        kind == .presence ? .presence(Incidental(try await UserPresence(forNewKeyNamed: name, in: store))) : self
    }

    /// Throws if something besides the hardware keeps it from being met. It asks nobody.
    func checkCanBeMet(in store: any HardwareKeyStore) async throws { try await presence?.check(in: store) }

    private var presence: UserPresence? { if case .presence(let presence) = self { presence.value } else { nil } }
}

// MARK: Stored form

extension Condition {
    var encoded: Data {
        switch self {
        case .pin, .revocable: Data()
        case .bootState(let state): [UInt8(state.registers.count)] + state.packed
        case .bootAuthority(let key), .approver(let key): key.x963Representation
        case .kernelAuthority(let key): key.encoded
        case .securityKey(let credential): Self.sized(credential.value)
        case .presence(let presence): Self.sized(presence.value?.encoded ?? Data())
        }
    }

    private static func sized(_ field: Data) -> Data { Data(bigEndian: UInt16(clamping: field.count)) + field }

    init(_ kind: Kind, from reader: inout ByteReader) throws {
        self =
            switch kind {
            case .pin: .pin
            case .bootState: .bootState(try BootState(packed: reader.bytes(33 * Int(reader.integer(UInt8.self)))))
            case .bootAuthority: .bootAuthority(try P256PublicKey(x963Representation: reader.bytes(65)))
            case .kernelAuthority: .kernelAuthority(try KernelAuthority(from: &reader))
            case .approver: .approver(try P256PublicKey(x963Representation: reader.bytes(65)))
            case .securityKey: .securityKey(credential: Incidental(try reader.bytes(prefixedBy: UInt16.self)))
            case .revocable: .revocable
            case .presence: .presence(Incidental(try UserPresence(parsing: reader.bytes(prefixedBy: UInt16.self))))
            }
    }
}

// MARK: JSON

extension Condition {
    package var jsonValue: any Encodable {
        switch self {
        case .pin, .securityKey, .revocable, .presence: true
        case .bootState(let state): state
        case .bootAuthority(let key), .approver(let key): key
        case .kernelAuthority(let key): key
        }
    }

    /// Nil for `false`.
    static func decode(_ kind: Kind, from decoder: any Decoder) throws -> Condition? {
        switch kind {
        case .pin, .securityKey, .revocable, .presence: try Bool(from: decoder) ? kind.facts.flag : nil
        case .bootState: .bootState(try BootState(from: decoder))
        case .bootAuthority: .bootAuthority(try P256PublicKey(from: decoder))
        case .kernelAuthority: .kernelAuthority(try KernelAuthority(from: decoder))
        case .approver: .approver(try P256PublicKey(from: decoder))
        }
    }
}

/// A value that does not count when what holds it is compared.
package struct Incidental<Value: Sendable>: Hashable, Sendable {
    package var value: Value

    package init(_ value: Value) { self.value = value }

    package static func == (left: Self, right: Self) -> Bool { true }
    package func hash(into hasher: inout Hasher) {}
}
