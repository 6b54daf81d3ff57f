import FoundationEssentials

extension AccessControl {
    package func require(_ other: AccessControl, of subject: String) throws {
        guard !includes(other) else { return }
        // Whoever asks for the present boot state after an update means the same key.
        if dropping(.bootState).includes(other.dropping(.bootState)), let bound = bootState,
            let wanted = other.bootState,
            wanted.registers.keys.allSatisfy(bound.registers.keys.contains)
        {
            let changed = wanted.differences(from: bound.registers)
            throw HardwareKeyError.bootStateMismatch(
                in: changed,
                "The \(subject) is bound to another boot state than the one asked for, so it was not used. Changed: PCR \(changed.map(String.init).joined(separator: ", ")). Undo the change; or else recover a vault, and replace a key."
            )
        }
        let missing = other.conditions.subtracting(conditions)
        let differing = AccessConditions(kinds: other.all.filter { !includes(AccessControl(all: [$0])) }.map(\.kind))
        let problem =
            missing.isEmpty
            ? "requires \(differing.summary) other than was asked for" : "does not require \(missing.summary)"
        throw HardwareKeyError(
            .weakerAccessControl,
            "The \(subject) \(problem), so it was not used. Check who made it; a vault can be rotated, and a key must be created again."
        )
    }

    /// Whether this sets every condition of `required`, each with the same key or value. It may set more.
    package func includes(_ required: AccessControl) -> Bool {
        required.all.allSatisfy { wanted in all.contains { $0.includes(wanted) } }
    }

    package func dropping(_ dropped: AccessConditions) -> AccessControl {
        AccessControl(all: all.filter { !dropped.kinds.contains($0.kind) })
    }

    /// The conditions of both. There is room for one authority and one approver, so a second is refused.
    package func adding(_ added: AccessControl) throws -> AccessControl {
        let merged = try added.all.map { new in
            guard let old = all.first(where: { $0.kind.facts.word == new.kind.facts.word }) else { return new }
            guard let both = try old.merging(new) else {
                throw HardwareKeyError(
                    .invalidInput,
                    advising:
                        "The vault has \(old.kind.facts.noun) already. To replace it, also give \(step: .drop(old.kind))."
                )
            }
            return both
        }
        return AccessControl(all: all + merged)
    }
}
