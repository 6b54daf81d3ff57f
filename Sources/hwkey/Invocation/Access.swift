import FoundationEssentials
import HardwareKeys
import HardwareKeysEncoding
import HardwareKeysTPM2

extension Option {
    static let pin = Option("pin", help: "Require a PIN, which is asked for or read from --pin-file.")
    static let pcrs = Option(
        "pcrs", "LIST", help: "SHA-256 PCRs at their present values (7,11) or at given ones (7,11=HEX).")
    static let bootAuthority = Option(
        "boot-authority", "PUBLIC", help: "Require a boot state that this key has approved.")
    static let approver = Option("approver", "PUBLIC", help: "Require a fresh signature by this key for each use.")
    static let access = [pin, pcrs, bootAuthority, approver]

    static let newPINFile = Option("new-pin-file", "FILE", help: "Read the new PIN from a file.")
}

extension Invocation {
    /// The conditions that the ACCESS options ask for.
    func accessControl() async throws -> AccessControl {
        var access = try await signerConditions()
        access.requiresPIN = has(.pin) || has(.pinFile) || has(.newPINFile)
        if let list = self[.pcrs] { access.bootState = try await bootState(list).warningOfWeakRegisters() }
        return access
    }

    func signerConditions() async throws -> AccessControl {
        var access = AccessControl()
        if let word = self[.bootAuthority] { access.bootAuthority = try await publicKey(word) }
        if let word = self[.approver] { access.approver = try await publicKey(word) }
        return access
    }

    /// Reads from the TPM only the registers that `list` gives no value.
    func bootState(_ list: String, readingTPM: Bool = true) async throws -> BootState {
        let bank = list.lowercased().trimmed.split(separator: ":", maxSplits: 1)
        guard bank.count < 2 || bank[0] == "sha256" else {
            throw HardwareKeyError.usage("Only the SHA-256 bank can be used. Write --pcrs as 7,11 or 7=HEX.")
        }
        var (given, present) = ([Int: Data](), Set<Int>())
        for entry in (bank.last ?? "").split(whereSeparator: { ",+ \n".contains($0) }) {
            let parts = entry.split(separator: "=", maxSplits: 1, omittingEmptySubsequences: false)
            guard let index = Int(parts[0]), given[index] == nil, parts.count == 1 || !present.contains(index),
                case let value = parts.dropFirst().first.map({ Data(hex: $0) }), value != .some(nil)
            else {
                throw HardwareKeyError.usage(
                    "\(entry.quoted) in --pcrs is malformed or repeated. Write it as 7,11 or 7=HEX.")
            }
            if let value { given[index] = value } else { present.insert(index) }
        }
        guard readingTPM || present.isEmpty else {
            throw HardwareKeyError.usage("Here --pcrs needs each register's value: 7=HEX,11=HEX.")
        }
        if !present.isEmpty { given.merge(try await store.bootState(of: present).registers) { old, _ in old } }
        return try BootState(registers: given)
    }
}

extension BootState {
    func warningOfWeakRegisters() -> BootState {
        if !unmeasuredRegisters.isEmpty {
            Console.warn(
                "nothing has been measured into \(PCR.describe(unmeasuredRegisters)), so binding to that says nothing of what was booted."
            )
        }
        if case let resettable = PCR.resettable.intersection(registers.keys).sorted(), !resettable.isEmpty {
            Console.warn("any program that reaches the TPM can reset \(PCR.describe(resettable)).")
        }
        return self
    }
}

/// The JSON form of an access control. Public keys are X9.63 points in Base64.
struct AccessReport: Encodable {
    let pin: Bool
    let pcrs: [String: String]?
    let bootAuthority: P256PublicKey?
    let approver: P256PublicKey?

    init(_ access: AccessControl) {
        pin = access.requiresPIN
        pcrs = access.bootState?.hexRegisters
        bootAuthority = access.bootAuthority
        approver = access.approver
    }
}

extension AccessControl {
    var summary: String {
        let parts = [
            requiresPIN ? "PIN" : nil,
            bootState.map { "PCRs " + $0.sortedRegisters.map { String($0.key) }.joined(separator: ",") },
            bootAuthority.map { "boot authority " + $0.shortFingerprint },
            approver.map { "approver " + $0.shortFingerprint },
        ].compactMap { $0 }
        return parts.isEmpty ? "none" : parts.joined(separator: " and ")
    }
}

extension P256PublicKey {
    var shortFingerprint: String { String(((try? spkiPin) ?? "").prefix(12)) }
}
