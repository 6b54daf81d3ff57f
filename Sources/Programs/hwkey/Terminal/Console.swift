import CHardwareKeysSystem
import FoundationEssentials
import Glibc
import HardwareKeys
import HardwareKeysCrypto
import HardwareKeysEncoding
import HardwareKeysProgram
import HardwareKeysSystem

/// Messages to the person at the keyboard, and secrets from them.
enum Console {
    /// Where a question is put first. It goes to the other place if that one is missing.
    enum Place {
        case ownTerminal
        /// For a server, whose terminal nobody watches. A terminal that `client` holds comes before both.
        case dialog(client: Int32?)

        fileprivate var isServers: Bool { if case .dialog = self { true } else { false } }
    }

    private static let gate = Gate()

    private static let style = Locked((isQuiet: false, failsInJSON: false))

    static var isQuiet: Bool { style.withLock(\.isQuiet) }

    static func configure(from options: [String: [String]]) {
        style.withLock { $0 = (options[Option.quiet.name] != nil, options[Option.errorFormat.name]?.last == "json") }
    }

    static func say(_ message: Explanation) {
        if !isQuiet { write(message.inShell) }
    }

    /// Something that the user must do now, so it is said even with --quiet.
    static func prompt(_ message: String) { write(message) }

    /// True without asking when standard input is no terminal.
    static func confirmIfOnTerminal(_ question: String) async throws -> Bool {
        guard File.standardInput.isTerminal, let terminal else { return true }
        return isYes(try await offload { try readLine(question + " Type yes", on: terminal) })
    }

    private static func isYes(_ line: SecretBuffer?) -> Bool {
        line.map { ["y", "yes"].contains($0.exposed.pastedText.lowercased()) } ?? false
    }

    static func warn(_ message: Explanation) { write("Warning: " + message.inShell) }

    /// For a server's trouble with one client.
    static func log(_ message: Explanation) { write("hwkey: " + message.inShell) }

    /// The reason why the command ends.
    static func report(_ failure: HardwareKeyError) {
        let fields = ["code": failure.code.description, "message": failure.inShell]
        guard style.withLock(\.failsInJSON), let line = try? JSON.terminalSafeText(["error": fields], pretty: false)
        else {
            return log(failure.explanation)
        }
        write(line)
    }

    private static func write(_ line: String) { try? File.standardError.write((line + "\n").utf8Data) }

    /// Asks without echo on the terminal, or through SSH_ASKPASS. Nil when cancelled.
    ///
    /// - Parameters:
    ///   - allowsSeveralLines: Whether all that an askpass program prints is the answer, not just its first line.
    ///   - unavailable: Thrown when there is no way to ask.
    static func askSecret(
        _ question: String, at place: Place = .ownTerminal, allowsSeveralLines: Bool = false,
        unavailable: HardwareKeyError
    ) async throws -> SecretBuffer? {
        try await gate.pass {
            let askpass = Askpass()
            if let terminal = terminal(at: place, before: askpass) {
                return try await offload { try readLine(question, on: terminal) }
            }
            guard let askpass else { throw unavailable }
            do {
                return try await askpass.ask(question, firstLineOnly: !allowsSeveralLines, forServer: place.isServers)
            } catch let error as HardwareKeyError {
                throw HardwareKeyError(unavailable.code, "SSH_ASKPASS failed. \(error.message)")
            }
        }
    }

    static let noWayToConfirm = HardwareKeyError(
        .notApproved, "There is no way to ask for confirmation. Set SSH_ASKPASS, or give --ask-on-terminal.")

    /// A server's question. Anything but yes is no, and so is silence, since all other questions wait for this one.
    static func confirm(_ question: String, at place: Place, within timeout: Duration) async throws -> Bool {
        try await gate.pass {
            try await cancelling(after: timeout) { try await askYesOrNo(question, at: place) } ?? false
        }
    }

    private static func askYesOrNo(_ question: String, at place: Place) async throws -> Bool {
        let askpass = Askpass()
        if let terminal = terminal(at: place, before: askpass) {
            return isYes(try await offload { try readLine(question + " Type yes", on: terminal) })
        }
        guard let askpass else { throw noWayToConfirm }
        return try await askpass.confirm(question)
    }

    private static func terminal(at place: Place, before askpass: Askpass?) -> File? {
        if case .dialog(let client?) = place, let held = File.terminal(heldBy: client) { return held }
        let skipsTerminal = askpass.map { place.isServers || $0.isPreferred } ?? false
        return skipsTerminal ? nil : terminal
    }

    static var canAsk: Bool { Askpass() != nil || terminal != nil }

    /// The terminal, if someone is likely to see what is written there. Automation inherits one too, but redirects all of
    /// its streams or runs in the background.
    static var watchedTerminal: File? {
        guard [File.standardInput, .standardOutput, .standardError].contains(where: \.isTerminal), let terminal,
            tcgetpgrp(terminal.descriptor) == getpgrp()
        else { return nil }
        return terminal
    }

    private static var terminal: File? { try? File(opening: "/dev/tty", flags: O_RDWR) }

    private static func readLine(_ question: String, on terminal: File) throws
        -> SecretBuffer?
    {
        guard hwk_silence_terminal(terminal.descriptor) == 0 else {
            throw Failure.system("turn off the terminal's echo")
        }
        defer { withExtendedLifetime(terminal) { hwk_restore_terminal() } }
        try terminal.write("\(question): ".utf8Data)
        do {
            try terminal.waitForInputUnlessCancelled()
        } catch {
            try? terminal.write("(no longer needed)\n".utf8Data)
            throw error
        }
        var count = 0
        let line = try SecretBuffer(count: 4096) { count = try terminal.read(into: $0) }
        guard count > 0, line[count - 1..<count].exposed == "\n".utf8Data else {
            try terminal.write("\n".utf8Data)
            return nil
        }
        // The terminal silently drops what does not fit in a line, and we would drop further pasted lines.
        guard count < line.count, try !terminal.wait(for: POLLIN, until: .now) else {
            throw HardwareKeyError.usage("That is more than one line of 4094 bytes. Give it in a file or a pipe.")
        }
        return line[0..<count - 1]
    }
}
