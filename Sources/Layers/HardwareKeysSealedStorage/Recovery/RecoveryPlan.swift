public import FoundationEssentials
import HardwareKeys
import HardwareKeysEncoding
import HardwareKeysSystem

/// How a vault that has no recovery code gets one, when it is created or its conditions change.
///
/// A firmware update can end a vault that is bound to PCRs, and anyone who can open the TPM one that is revocable. So such a
/// vault is refused unless it has a code, gets one, or you waive it.
public struct RecoveryPlan: Sendable {
    /// Takes a new code to its keeper before the code is in force, so that a failure to do so loses nothing.
    package struct Delivery: Sendable {
        /// Where the code is written, which must be a new file.
        package var path: String?
        let deliver: @Sendable (RecoveryCode) async throws -> Void
        /// Takes back a code that never came into force.
        let withdraw: (@Sendable () -> Void)?

        package init(
            deliver: @escaping @Sendable (RecoveryCode) async throws -> Void, withdraw: (@Sendable () -> Void)?
        ) {
            (self.deliver, self.withdraw) = (deliver, withdraw)
        }

        package init(toNewFile path: String) {
            self.init { code in
                try await offload {
                    let file = try PendingFile(path)
                    try file.file.write((try code.text + "\n").utf8Data)
                    guard try file.commitIfAbsent() else { throw Self.taken(path) }
                }
            } withdraw: {
                _ = try? FileSystem.remove(path)
            }
            self.path = path
        }

        func checkIsPossible() async throws {
            if let path, try await offload({ try FileSystem.exists(path) }) { throw Self.taken(path) }
        }

        private static func taken(_ path: String) -> HardwareKeyError {
            HardwareKeyError(.alreadyExists, "\(path.quoted) exists, and may hold a recovery code. Name a new file.")
        }
    }

    package enum Rule: Sendable {
        case required, waived
        case always(Delivery)
        /// Only a vault that would be refused without a code gets one.
        case ifFragile(Delivery)
    }

    package let rule: Rule

    package init(_ rule: Rule) { self.rule = rule }

    /// Makes no code, and refuses a vault that is bound to PCRs or revocable and has none.
    public static let requiredIfFragile = RecoveryPlan(.required)

    /// Makes no code. Choose it only for data that you can get back by other means.
    public static let waived = RecoveryPlan(.waived)

    /// Writes the code into a new file with mode 0600. Changing a vault that has a code already is refused.
    public static func writingCode(to file: URL) -> RecoveryPlan {
        RecoveryPlan(.always(Delivery(toNewFile: file.filePath)))
    }

    /// Gives the code to `show`, unless the vault has one already. The code is in force once the whole call has succeeded.
    public static func showingCode(_ show: @escaping @Sendable (RecoveryCode) async throws -> Void) -> RecoveryPlan {
        RecoveryPlan(.always(Delivery(deliver: show, withdraw: nil)))
    }

    /// The file that a code would be written to.
    package var path: String? { if case .always(let delivery) = rule { delivery.path } else { nil } }

    /// Nil when no code is to be made.
    func delivery(for access: AccessControl, hasCode: Bool) async throws -> Delivery? {
        guard !hasCode else {
            guard path == nil else { throw Self.hasCode }
            return nil
        }
        let danger = access.all.compactMap(\.kind.facts.danger).first
        switch rule {
        case .always(let delivery):
            try await delivery.checkIsPossible()
            return delivery
        case .ifFragile(let delivery): return danger == nil ? nil : delivery
        case .required:
            guard let danger else { return nil }
            throw Self.fragile(danger)
        case .waived: return nil
        }
    }

    static let hasCode = HardwareKeyError(
        .alreadyExists,
        advising:
            "The vault has a recovery code already, and nothing can show it again. Nothing was changed. To end that code and "
            + "get a new one, use \(step: .replaceRecoveryCode).")

    private static func fragile(_ danger: String) -> HardwareKeyError {
        HardwareKeyError(
            .invalidInput,
            advising:
                "\(danger), and this one has no recovery code, so nothing was changed. Give \(step: .writeRecoveryCode), or "
                + "\(step: .waiveRecoveryCode) if you can afford to lose what it holds.")
    }
}
