import HardwareKeys
import HardwareKeysEncoding
import HardwareKeysSealedStorage

private let droppable = Condition.Kind.allCases.map(\.facts.word).uniqued

extension Option {
    fileprivate static let drop = Option(
        "drop", droppable.joined(separator: "|"), help: "Take this condition away.", repeatable: true)
    fileprivate static let noPIN = Option("no-pin", help: "The same as --drop pin.")
    fileprivate static let noAccessControl = Option("no-access-control", help: "Drop every condition.")

    static let changedAccess = access + [newPINFile, drop, noPIN, noAccessControl, ownerPasswordFile] + recovery
}

extension Invocation {
    /// What the options add to a vault's conditions, and take from them.
    func conditionChange() async throws -> ConditionChange {
        var dropped = AccessConditions(
            kinds: Condition.Kind.allCases.filter { values(of: .drop).contains($0.facts.word) })
        if has(.noPIN) { dropped.insert(.pin) }
        if has(.noAccessControl) {
            guard !(Option.access + [.newPINFile]).contains(where: has) else {
                throw HardwareKeyError.usage(
                    "The options both set and drop a condition. Give --drop for each one that is to go.")
            }
            dropped = .all
        }
        var added = try await accessControl()
        // --pin-file may be there only to unlock.
        if dropped.contains(.pin) { added.requiresPIN = has(.pin) || has(.newPINFile) }
        return try ConditionChange(adding: added, dropping: dropped)
    }
}
