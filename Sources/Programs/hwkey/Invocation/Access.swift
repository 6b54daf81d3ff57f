import FoundationEssentials
import HardwareKeys
import HardwareKeysEncoding
import HardwareKeysHome
import HardwareKeysTPM2

extension Option {
    static let pin = Option("pin", help: "Require a PIN, which is asked for or read from --pin-file.")
    static let pcrs = Option(
        "pcrs", "LIST", help: "SHA-256 PCRs at their present values (7,11) or at given ones (7,11=HEX).")
    static let bootAuthority = Option(
        "boot-authority", "PUBLIC",
        help:
            "Require a boot state that this key has approved: a P-256 key, or the RSA key that signs a unified kernel image."
    )
    static let approver = Option("approver", "PUBLIC", help: "Require a fresh signature by this key for each use.")
    static let securityKey = Option(
        "security-key", help: "Require a touch of the FIDO2 security key that is plugged in, for each use.")
    static let presence = Option(
        "presence", help: "Require your login password or fingerprint, in the system's dialog, for each use.")
    static let revocable = Option(
        "revocable", help: "Have deleting or rotating make all copies useless. It takes one of the TPM's few counters.")
    static let access = [pin, pcrs, bootAuthority, approver, presence, securityKey, revocable]
    static let ownerPasswordFile = Option(
        "owner-password-file", "FILE",
        help: "Read the TPM's owner password, if it is needed, from a file instead of asking.")

    static let newPINFile = Option("new-pin-file", "FILE", help: "Read the new PIN from a file.")
}

extension Invocation {
    /// The conditions that the ACCESS options ask for, or those of them that are `among` some kinds.
    func accessControl(among kinds: AccessConditions = .all, readingTPM: Bool = true) async throws -> AccessControl {
        var conditions: [Condition] = []
        for kind in kinds.kinds {
            if let condition = try await condition(kind, readingTPM: readingTPM) { conditions.append(condition) }
        }
        return AccessControl(all: conditions)
    }

    private func condition(_ kind: Condition.Kind, readingTPM: Bool) async throws -> Condition? {
        switch kind {
        case .pin: return [.pin, .pinFile, .newPINFile].contains(where: has) ? .pin : nil
        case .bootState:
            guard let list = self[.pcrs] else { return nil }
            return .bootState(try await bootState(list, readingTPM: readingTPM).warningOfWeakRegisters())
        case .bootAuthority:
            guard let word = self[.bootAuthority] else { return nil }
            return try await authorityCondition(word)
        case .kernelAuthority: return nil  // --boot-authority gives either kind.
        case .approver:
            guard let word = self[.approver] else { return nil }
            return .approver(try await publicKey(word))
        case .presence: return has(.presence) ? kind.facts.flag : nil
        case .securityKey: return has(.securityKey) ? kind.facts.flag : nil
        case .revocable: return has(.revocable) ? .revocable : nil
        }
    }

    private func authorityCondition(_ word: String) async throws -> Condition {
        try await publicKey(word) { contents in
            do {
                return .bootAuthority(try P256PublicKey(parsing: contents))
            } catch  where error.hardwareKeyCode == .unsupported {
                guard let authority = try KernelAuthority(ifRSA: contents) else { throw error }
                return .kernelAuthority(authority)
            }
        }
    }

    /// Reads from the TPM only the registers that `list` gives no value.
    func bootState(_ list: String, readingTPM: Bool = true) async throws -> BootState {
        let registers = try RegisterList(parsing: list)
        guard !registers.present.isEmpty else { return try BootState(registers: registers.given) }
        guard readingTPM else { throw HardwareKeyError.usage("Here --pcrs needs each PCR's value: 7=HEX,11=HEX.") }
        let present = try await home.store.bootState(of: registers.present)
        return registers.given.isEmpty ? present : try present.merging(try BootState(registers: registers.given))
    }
}

extension BootState {
    func warningOfWeakRegisters() -> BootState {
        for weakness in weaknesses where inertRegisters.value.count < registers.count { Console.warn("\(weakness)") }
        return self
    }
}

/// The JSON form of an access control. Public keys are in Base64: X9.63 points, or for RSA PKCS #1.
struct AccessReport: Encodable {
    private let access: AccessControl

    init(_ access: AccessControl) { self.access = access }

    func encode(to encoder: any Encoder) throws {
        try access.encode(to: encoder) { $0 == .bootState ? "pcrs" : "\($0)" }
    }
}
