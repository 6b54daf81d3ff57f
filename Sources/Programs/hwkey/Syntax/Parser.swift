import HardwareKeys
import HardwareKeysEncoding
import HardwareKeysProgram

/// The checked operands and options of one command.
struct Arguments: Sendable {
    var operands: [String] = []
    var options: [String: [String]] = [:]
}

enum Parser {
    enum Outcome {
        case print(String)
        case run(Command, Arguments)
    }

    /// Options may come before the command, so a name should have the same form in every command.
    static let everyOption = Option.global + Command.all.flatMap(\.options)

    /// The options that can be made out, even in a command line that is wrong.
    static func options(in words: [String]) -> [String: [String]] { split(words).arguments.options }

    static func parse(_ words: [String]) throws -> Outcome {
        var (arguments, unknown, mistake) = split(words)
        if let mistake { throw mistake }
        if arguments.options[Option.version.name] != nil { return .print("hwkey \(Program.version)\n") }
        var wantsHelp = arguments.options[Option.help.name] != nil
        if arguments.operands.first == "help" {
            (wantsHelp, arguments.operands) = (true, Array(arguments.operands.dropFirst()))
        }
        guard let first = arguments.operands.first else {
            if let unknown { throw unknownOption(unknown, of: nil) }
            guard wantsHelp else { throw HardwareKeyError.usage("No command was given.\n\n" + Help.overview.trimmed) }
            return .print(Help.overview)
        }
        if wantsHelp, arguments.operands == ["all"] { return .print(Help.everything) }
        let group = Command.all.filter { $0.isInGroup(first) }
        if wantsHelp, arguments.operands.count == 1, group.count > 1 { return .print(Help.list(group)) }
        if arguments.operands.count == 1, let name = Command.defaults[first] {
            arguments.operands = name.split(separator: " ").map(String.init)
        }
        guard let command = group.first(where: { arguments.operands.starts(with: $0.words) }) else {
            throw unknown.map { unknownOption($0, of: nil) } ?? unknownCommand(arguments.operands, in: group)
        }
        if wantsHelp { return .print(Help.page(for: command)) }
        if let unknown { throw unknownOption(unknown, of: command) }
        arguments.operands.removeFirst(command.words.count)
        try check(arguments, for: command)
        return .run(command, arguments)
    }

    private static func split(_ words: [String]) -> (
        arguments: Arguments, unknownOption: String?, mistake: HardwareKeyError?
    ) {
        var mistake: HardwareKeyError?
        func note(_ problem: String) { mistake = mistake ?? .usage(problem) }
        var (arguments, unknown, rest) = (Arguments(), String?.none, words[...])
        while let word = rest.popFirst() {
            if word == "--" { break }
            if let dash = word.first, "\u{2013}\u{2014}\u{2212}".contains(dash),
                everyOption.contains(where: { word.dropFirst().hasPrefix($0.name) })
            {
                note(
                    "An option starts with a typographic dash, as pasting can leave it. Type -- instead.")
            }
            guard word.utf8.first == UInt8(ascii: "-"), word != "-", !word.hasPrefix("-----BEGIN") else {
                arguments.operands.append(word)
                continue
            }
            let (spelled, attached) = separate(word)
            // Where two commands differ all the same, the one that is named counts first, be it before or after.
            let group = arguments.operands.first ?? rest.first { word in Command.all.contains { $0.isInGroup(word) } }
            let own = group.map { word in Command.all.filter { $0.isInGroup(word) }.flatMap(\.options) }
            guard let option = ((own ?? []) + everyOption).first(where: { $0.isSpelled(spelled) })
            else {
                unknown = unknown ?? spelled  // Without its value, which may be a secret.
                continue
            }
            if option.value == nil, attached != nil {
                note("--\(option.name) takes no value. \(option.help)")
            }
            if option.value == nil {
                arguments.options[option.name, default: []].append("")
                continue
            }
            guard let value = attached ?? rest.popFirst() else {
                note("--\(option.name) needs a value: \(option.fullSpelling).")
                break
            }
            arguments.options[option.name, default: []].append(value)
        }
        arguments.operands += rest
        return (arguments, unknown, mistake)
    }

    /// Splits `--name=value` and `-ovalue`.
    private static func separate(_ word: String) -> (name: String, value: String?) {
        let scalars = word.unicodeScalars
        guard word.hasPrefix("--") else {
            return (String(scalars.prefix(2)), scalars.count > 2 ? String(scalars.dropFirst(2)) : nil)
        }
        let parts = scalars.split(separator: "=", maxSplits: 1, omittingEmptySubsequences: false).map(String.init)
        return (parts[0], parts.dropFirst().first)
    }

    private static func check(_ arguments: Arguments, for command: Command) throws {
        func fail(_ problem: String) -> HardwareKeyError { .usage("\(problem)\nUsage: \(command.synopsis)") }
        for (name, values) in arguments.options.sorted(by: { $0.key < $1.key }) {
            guard let option = (command.options + Option.global).first(where: { $0.name == name }) else {
                throw unknownOption("--" + name, of: command)
            }
            if values.count > 1, option.value != nil, !option.isRepeatable {
                throw fail("--\(name) was given more than once.")
            }
            if !option.choices.isEmpty, let value = values.first(where: { !option.choices.contains($0) }) {
                throw fail("--\(name) cannot be \(value.quoted).\(suggestion(for: value, among: option.choices))")
            }
        }
        if let missing = command.operands.dropFirst(arguments.operands.count).first, !missing.hasPrefix("[") {
            throw fail("\(missing) is missing.")
        }
        if arguments.operands.count > command.operands.count, command.operands.last?.contains("…") != true {
            throw fail(
                "There are too many arguments."
                    + (arguments.options[Option.pin.name] == nil ? "" : " --pin takes no value: the PIN is asked for."))
        }
        if let missing = command.options.first(where: { $0.isRequired && arguments.options[$0.name] == nil }) {
            throw fail("\(missing.spelling) is missing.")
        }
    }

    private static func unknownOption(_ spelled: String, of command: Command?) -> HardwareKeyError {
        let known = (command.map { $0.options + Option.global } ?? everyOption).map { "--\($0.name)" }
        let name = "hwkey" + (command.map { " " + $0.name } ?? "")
        return .usage(
            "`\(name)` has no option \(spelled.escaped).\(suggestion(for: spelled, among: known)) See `\(name) --help`."
        )
    }

    private static func unknownCommand(_ operands: [String], in group: [Command]) -> HardwareKeyError {
        let first = operands[0]
        guard !group.isEmpty else {
            return .usage("There is no command \(first.quoted).\(suggestion(forCommand: first)) See `hwkey --help`.")
        }
        let subcommands = group.map { $0.words[1] }
        let problem = operands.dropFirst().first.map {
            "There is no command \((first + " " + $0).quoted).\(suggestion(for: $0, among: subcommands)) "
        }
        return .usage("\(problem ?? "")`hwkey \(first)` takes one of: \(subcommands.joined(separator: ", ")).")
    }
}
