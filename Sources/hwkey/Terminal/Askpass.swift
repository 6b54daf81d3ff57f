import FoundationEssentials
import HardwareKeysCrypto
import HardwareKeysEncoding
import HardwareKeysHome
import HardwareKeysSystem

/// The dialog program that SSH_ASKPASS names. The rules are OpenSSH's, except that no DISPLAY is needed.
struct Askpass {
    private let program: String
    /// Whether it is used even when there is a terminal.
    let isPreferred: Bool

    /// Nil when there is none, or SSH_ASKPASS_REQUIRE forbids it.
    init?() {
        let requirement = Environment.variable("SSH_ASKPASS_REQUIRE")?.lowercased()
        let fallback = requirement == "force" ? "ssh-askpass" : nil
        guard requirement != "never", let program = Environment.variable("SSH_ASKPASS") ?? fallback else { return nil }
        self.program = program
        isPreferred = requirement == "force" || requirement == "prefer"
    }

    /// Nil when the user cancels.
    ///
    /// - Parameter firstLineOnly: Password managers print notes below the password.
    func ask(_ question: String, firstLineOnly: Bool) async throws -> SecretBuffer? {
        // An inherited SSH_ASKPASS_PROMPT would turn the dialog into a notice or a yes-or-no question.
        guard
            var answer = try await HelperProgram.answer([program, question], environment: ["SSH_ASKPASS_PROMPT": nil])
        else { return nil }
        defer { answer.wipe() }
        guard firstLineOnly else { return SecretBuffer(answer.withoutFinalNewline) }
        return SecretBuffer(answer.normalizedText.prefix { !$0.isLineEnd })
    }
}
