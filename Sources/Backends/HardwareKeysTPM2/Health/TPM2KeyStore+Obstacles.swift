import FoundationEssentials
import HardwareKeys
import HardwareKeysSystem

extension TPM2KeyStore {
    /// No key is loaded, so a thousand cost the TPM no more than one.
    func obstacles(to keys: [StoredKey]) async throws -> [HardwareKeyError?] {
        let wrapped = try keys.map { try WrappedKey(parsing: $0.dataRepresentation) }
        let boot = try await bootEvidence(for: AccessConditions(wrapped.map(\.accessControl.conditions)))
        return try await tpm.run(repeating: .safe) { try $0.obstacles(to: wrapped, given: boot) }
    }
}

extension Workspace {
    fileprivate func obstacles(to keys: [WrappedKey], given boot: BootEvidence) throws -> [HardwareKeyError?] {
        let ofParents = try refusals(among: keys.map(\.parent)) { _ = try selectParent($0) }
        let ofConditions = try refusals(among: keys.map(\.accessControl)) {
            try checkCanBeMet($0, given: boot)
        }
        let lockout = keys.contains(where: \.isBlockedByLockout) ? try Lockout(reading: bus) : nil
        let ofLockout = lockout?.triesLeft == 0 ? Lockout.lockedOut(nil, state: lockout) : nil
        let ofCounters = try refusals(among: Array(keys.indices)) { try checkNotRevoked(keys[$0]) }
        return keys.enumerated().map { position, key in
            ofParents[key.parent] ?? ofCounters[position] ?? ofConditions[key.accessControl]
                ?? (key.isBlockedByLockout ? ofLockout : nil)
        }
    }

    private func refusals<Subject>(among subjects: [Subject], check: (Subject) throws -> Void) throws
        -> [Subject: HardwareKeyError]
    {
        var found: [Subject: HardwareKeyError] = [:]
        for subject in Set(subjects) {
            try caller.checkStillWaiting()
            do { try check(subject) } catch let refusal as Refusal { found[subject] = refusal.error }
        }
        return found
    }
}
