import HardwareKeysEncoding

/// The text of `--help`.
enum Help {
    static let tagline = "keys, signatures and secrets in a TPM 2.0"
    static let conventions = """
        Options go before or after the command, and -- ends them. FILE omitted or - is standard input. Data goes to \
        standard output and messages to standard error. PUBLIC is a public key file in any usual form, a key's name, \
        or the key itself as text.
        """
    static let exitStatuses = [
        ("0", "Success."),
        ("1", "A signature, ciphertext or attestation did not check out."),
        ("2", "Bad usage or malformed input, a damaged key file, or a name that exists already."),
        ("3", "No such key, secret or vault."),
        ("4", "Access refused: PIN, lockout, boot state, approval, recovery code or owner password."),
        ("5", "The TPM is unreachable or failing, or the key belongs to another or a cleared TPM."),
        ("6", "A file or the database could not be read or written."),
    ]

    private static let firstSteps = [
        ("hwkey doctor", "Check that this machine is ready."),
        ("hwkey key create NAME", "Create a key that cannot leave the TPM."),
        ("hwkey secret set NAME", "Store a secret that only this machine can read."),
    ]

    private static let width = 80

    /// At most 24 lines.
    static var overview: String {
        let tasks = Command.sections.map { title, commands in
            let words = commands.compactMap(\.words.first).uniqued
            return (title, words.joined(separator: ", "))
        }
        return
            "hwkey: \(tagline)\nUsage: hwkey COMMAND [ARGUMENTS] [OPTIONS]\n\nTo start with:\n\(columns(firstSteps))\n"
            + "Commands, by task:\n\(columns(tasks))\n"
            + "`hwkey COMMAND --help` explains a command. `hwkey help all` lists them all.\n"
    }

    static var everything: String {
        Command.sections.map { "\($0.title):\n\(list($0.commands))\n" }.joined()
            + "Options of every command:\n\(list(Option.global))\n\(wrap(conventions))\n"
    }

    static func page(for command: Command) -> String {
        "Usage: \(wrap(command.synopsis, indent: 7))\n\n\(wrap(command.summary + " " + command.details))\n\n"
            + (command.options.isEmpty ? "" : "Options:\n\(list(command.options))\n")
            + "Example:\n  \(shellLines(command.example))\n\n`hwkey help all` shows the options of every command.\n"
    }

    static func list(_ commands: [Command]) -> String { columns(commands.map { ($0.name, $0.summary) }) }

    private static func list(_ options: [Option]) -> String { columns(options.map { ($0.fullSpelling, $0.help) }) }

    private static func columns(_ rows: [(String, String)]) -> String {
        let indent = min(30, (rows.map(\.0.count).max() ?? 0) + 4)
        return rows.map { left, right in
            let gap = indent - 2 - left.count
            return "  " + left + (gap < 2 ? "\n" + spaces(indent) : spaces(gap)) + wrap(right, indent: indent) + "\n"
        }.joined()
    }

    /// Still one command when it is pasted.
    private static func shellLines(_ command: String) -> String {
        let continuation = " \\"
        return wrap(command, indent: 4, ending: continuation)
    }

    private static func wrap(_ text: String, indent: Int = 0, ending: String = "") -> String {
        var lines: [String] = []
        for word in text.split(separator: " ") {
            if let last = lines.last, indent + last.count + word.count + ending.count < width {
                lines[lines.count - 1] += " " + word
            } else {
                lines.append(String(word))
            }
        }
        return lines.joined(separator: ending + "\n" + spaces(indent))
    }

    static func spaces(_ count: Int) -> String { String(repeating: " ", count: max(0, count)) }
}
