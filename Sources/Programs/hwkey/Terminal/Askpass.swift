import FoundationEssentials
import HardwareKeys
import HardwareKeysCrypto
import HardwareKeysEncoding
import HardwareKeysHome
import HardwareKeysSystem

/// The dialog program that SSH_ASKPASS names. The rules are OpenSSH's, except that no DISPLAY is needed.
struct Askpass {
    private static let systemDialog = "/usr/bin/ssh-askpass"

    private let program: String
    /// Whether it is used even when there is a terminal.
    let isPreferred: Bool
    private var desktop: [String: String?] = [:]

    /// Nil when there is none, or SSH_ASKPASS_REQUIRE forbids it.
    init?(variable: (String) -> String? = Environment.variable) {
        let requirement = variable("SSH_ASKPASS_REQUIRE")?.lowercased()
        let fallback = requirement == "force" ? "ssh-askpass" : nil
        guard requirement != "never", let program = variable("SSH_ASKPASS") ?? fallback else { return nil }
        self.program = program
        isPreferred = requirement == "force" || requirement == "prefer"
    }

    /// For a server that may have started before the desktop did. With a display, the system's own dialog will do.
    init?(onDesktop variables: [String: String]) {
        let display = variables.filter { ["DISPLAY", "WAYLAND_DISPLAY", "XAUTHORITY"].contains($0.key) }
        let hasDisplay = ["DISPLAY", "WAYLAND_DISPLAY"].contains { display[$0] ?? Environment.variable($0) != nil }
        let usual = hasDisplay && FileSystem.isRegularFile(Self.systemDialog) ? Self.systemDialog : nil
        self.init { Environment.variable($0) ?? variables[$0] ?? ($0 == "SSH_ASKPASS" ? usual : nil) }
        desktop = display
    }

    /// Nil when the user cancels.
    ///
    /// - Parameters:
    ///   - firstLineOnly: Password managers print notes below the password.
    ///   - forServer: Whose terminal, if it has one, nobody watches.
    func ask(_ question: String, firstLineOnly: Bool, forServer: Bool) async throws -> SecretBuffer? {
        // An inherited SSH_ASKPASS_PROMPT would turn the dialog into a notice or a yes-or-no question.
        let printed = try await HelperProgram.answer(
            [program, question], environment: desktop.merging(["SSH_ASKPASS_PROMPT": nil]) { $1 },
            mayUseTerminal: !forServer)
        guard var answer = consume printed else { return nil }
        defer { answer.wipe() }
        guard firstLineOnly else { return SecretBuffer(answer.withoutFinalNewline) }
        return SecretBuffer(answer.normalizedText.prefix { !$0.isLineEnd })
    }

    /// As in OpenSSH, the dialog must succeed, and print nothing or "yes".
    func confirm(_ question: String) async throws -> Bool {
        let printed = try await HelperProgram.answer(
            [program, question], environment: ["SSH_ASKPASS_PROMPT": "confirm"], mayUseTerminal: false)
        return printed.map { ["", "yes"].contains($0.pastedText.lowercased()) } ?? false
    }
}
