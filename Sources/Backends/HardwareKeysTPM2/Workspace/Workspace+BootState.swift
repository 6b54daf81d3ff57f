import FoundationEssentials
import HardwareKeys
import HardwareKeysProvenance
import HardwareKeysTPM2Wire

extension Workspace {
    /// A client of the key service can present new approvals without end.
    private static let mostTickets = 64

    /// - Parameter authenticated: For values that a key will be bound to, where one garbled bit would lose the key.
    func readRegisters(_ registers: Set<Int>, authenticated: Bool = false) throws -> [Int: Data] {
        let session = authenticated ? try anySession().handle : ESYS.none
        var values: [Int: Data] = [:]
        while case let missing = registers.subtracting(values.keys), let first = missing.min() {
            let more = try esys.readPCRs(missing, session: session).filter { missing.contains($0.key) }
            // PolicyPCR would silently bind nothing.
            guard !more.isEmpty else {
                throw Refusal(
                    .unsupported,
                    "PCR \(first) is not active in the TPM's SHA-256 bank. Turn that bank on in the firmware, or with "
                        + "`tpm2_pcrallocate sha256:all`, and reboot.")
            }
            values.merge(more) { old, _ in old }
        }
        return values
    }

    func checkCanFollowAuthority(of access: AccessControl) throws {
        if access.bootState == nil { _ = try readRegisters([0]) }
        guard let authority = access.kernelAuthority else { return }
        let bits = authority.modulus.count * 8
        do {
            try withVerificationKey(PolicyAuthority(authority).key) { _ in }
        } catch let status as ResponseCode where status.blamesParameter {
            throw Refusal(
                .unsupported,
                "This TPM cannot check signatures by this RSA key of \(bits) bits. Sign with one of 2048 bits and the exponent 65537.",
                status)
        }
    }

    func assertBootState(_ state: BootState, _ history: BootHistory?, in session: ESYS.Handle) throws {
        do {
            try esys.policyPCR(session, registers: state.registers)
        } catch let status as ResponseCode where status.matches(ResponseCode.value) {
            try check(state, history, status)
            throw status
        }
    }

    /// The signature that fits the present boot state. Nil for a key that has no authority.
    func signedPolicy(for access: AccessControl, given boot: BootEvidence) throws -> SignedPolicy? {
        if let authority = access.bootAuthority {
            return try SignedPolicy(approval(by: authority, among: boot.approvals))
        }
        guard let authority = access.kernelAuthority else { return nil }
        let fingerprint = try authority.fingerprint
        return try signedPolicy(
            by: PolicyAuthority(authority), among: boot.kernelSignatures.filter { $0.pkfp.lowercased() == fingerprint })
    }

    func assert(_ signed: SignedPolicy, in session: ESYS.Handle) throws {
        let ticket =
            try tickets[signed] ?? withVerificationKey(signed.authority.key) { try esys.verify(signed, by: $0) }
        if tickets.count >= Self.mostTickets { tickets = [:] }
        tickets[signed] = ticket
        try assertBootState(signed.state, nil, in: session)
        try esys.policyAuthorize(session, signed, ticket: ticket)
    }

    private func signedPolicy(by authority: PolicyAuthority, among signatures: [KernelSignature]) throws -> SignedPolicy
    {
        let present = try readRegisters(Set(signatures.flatMap(\.pcrs)))
        for signature in signatures {
            if let signed = try signature.signedPolicy(by: authority, for: present) { return signed }
        }
        let problem =
            signatures.isEmpty
            ? "There is no signature by the key's kernel authority in systemd's \(KernelSignature.fileName), or among the boot approvals."
            : "The key's kernel authority has not signed this kernel, or this phase of its boot."
        throw Refusal(.bootStateMismatch, "\(problem) Boot a unified kernel image that it has signed.")
    }

    func check(_ state: BootState, _ history: BootHistory?, _ status: ResponseCode? = nil) throws {
        let present = try readRegisters(Set(state.registers.keys))
        let changed = state.differences(from: present)
        guard !changed.isEmpty else { return }
        let sentences =
            ["The boot state is not the one that the key is bound to. Changed: \(PCR.describe(changed))."]
            + (history?.changes(from: state, to: present) ?? []) + ["Undo the change and reboot to use the key again."]
        throw Refusal(
            .bootStateMismatch(
                in: changed, Explanation(sentences.joined(separator: " ")), backendStatus: status?.rawValue))
    }

    private func approval(by authority: P256PublicKey, among all: [BootApproval]) throws -> BootApproval {
        let approvals = all.filter { $0.authority == authority }
        let present = try readRegisters(Set(approvals.flatMap(\.state.registers.keys)))
        let nearest = approvals.map { ($0, $0.state.differences(from: present)) }.min { $0.1.count < $1.1.count }
        if let (approval, changed) = nearest, changed.isEmpty { return approval }
        let problem =
            nearest.map { "The key's boot authority has not approved this boot state. Changed: \(PCR.describe($0.1))." }
            ?? "No approval by the key's boot authority is installed."
        throw Refusal(
            .bootStateMismatch(
                in: nearest?.1,
                "\(problem) Approve the state with \(step: .approveBoot), then use \(step: .installApproval)."))
    }
}
