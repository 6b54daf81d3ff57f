import HardwareKeys

/// What was read from files for meeting a key's boot conditions, or for saying why they are not met.
struct BootEvidence: Sendable {
    var approvals: [BootApproval] = []
    var history: BootHistory?
}

extension TPM2KeyStore {
    func bootEvidence(for conditions: AccessConditions) async throws -> BootEvidence {
        var evidence = BootEvidence(history: bootHistory)
        if conditions.contains(.bootAuthority) {
            evidence.approvals = try await BootApprovalDirectory.approvals(in: bootApprovals)
        }
        return evidence
    }
}
