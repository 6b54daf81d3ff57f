import HardwareKeysEncoding

/// Completion scripts. Each finds the command among the words typed so far, and offers what may follow it.
enum Completions {
    /// For each sequence of command words, the words that can come next.
    private static var followers: [(path: String, words: String)] {
        let groups = Command.all.filter { $0.words.count > 1 }.map { $0.words[0] }.uniqued
        func entry(_ path: String, _ words: [String]) -> (String, String) {
            (path, (words + Option.global.map { "--" + $0.name }).joined(separator: " "))
        }
        return [entry("", Command.all.map { $0.words[0] }.uniqued)]
            + groups.map { group in entry(group, Command.all.filter { $0.words[0] == group }.map { $0.words[1] }) }
            + Command.all.map { entry($0.name, $0.options.map { "--" + $0.name }) }
    }

    private static var optionsWithValues: [String] {
        Parser.everyOption.filter { $0.value != nil }.flatMap { ["--" + $0.name] + ($0.short.map { ["-\($0)"] } ?? []) }
            .uniqued
    }

    private static var choices: [(key: String, words: String)] {
        Command.all.flatMap { command in
            command.options.filter { !$0.choices.isEmpty }.map {
                ("\(command.name) --\($0.name)", $0.choices.joined(separator: " "))
            }
        }
    }

    /// Shared by bash and zsh: sets `offers` from the words before the cursor, and leaves it empty where a file is due.
    private static var bourneFunction: String {
        """
        _hwkey_offers() {
            local typed="" word option="" current="$1"
            shift
            for word in "$@"; do
                if [ -n "$option" ]; then option=""; continue; fi
                case "$word" in
                    \(optionsWithValues.joined(separator: "|"))) option="$word" ;;
                    *) case "${typed:+$typed }$word" in
                        \(followers.dropFirst().map { "'\($0.path)'" }.joined(separator: "|"))) typed="${typed:+$typed }$word" ;;
                    esac ;;
                esac
            done
            offers=""
            case "$typed${option:+ $option}" in
        \((followers + choices.map { ($0.key, $0.words) }).map { "        '\($0.0)') offers='\($0.1)' ;;" }.joined(separator: "\n"))
            esac
            case "$current" in -*) ;; *) offers="${offers%%--*}" ;; esac
        }

        """
    }

    static var bash: String {
        bourneFunction + """
            _hwkey() {
                local offers
                _hwkey_offers "${COMP_WORDS[COMP_CWORD]}" "${COMP_WORDS[@]:1:COMP_CWORD-1}"
                mapfile -t COMPREPLY < <(compgen -W "$offers" -- "${COMP_WORDS[COMP_CWORD]}")
            }
            complete -o default -F _hwkey hwkey

            """
    }

    static var zsh: String {
        "#compdef hwkey\n" + bourneFunction + """
            local offers
            _hwkey_offers "${words[CURRENT]}" "${(@)words[2,CURRENT-1]}"
            if [ -n "$offers" ]; then compadd -- ${=offers}; else _files; fi

            """
    }

    static var fish: String {
        func quoted(_ text: String) -> String { "'" + text.replacing("'", with: "\\'") + "'" }
        func line(_ option: Option, when path: String?) -> String {
            var argument = option.value == nil ? "" : " -r"
            if !option.choices.isEmpty { argument = " -x -a " + quoted(option.choices.joined(separator: " ")) }
            return
                "complete -c hwkey\(path.map { " -n '__hwkey_at \($0)'" } ?? "") -l \(option.name)\(argument) -d \(quoted(option.help))"
        }
        let finder = """
            function __hwkey_at
                set -l typed
                set -l skip 1
                for word in (commandline -opc)
                    if test $skip = 1
                        set skip 0
                    else if contains -- $word \(optionsWithValues.joined(separator: " "))
                        set skip 1
                    else if contains -- (string join -- ' ' $typed $word) \(followers.dropFirst().map { quoted($0.path) }.joined(separator: " "))
                        set -a typed $word
                    end
                end
                test "$typed" = "$argv"
            end
            """
        let words = Command.all.flatMap { command in
            command.words.indices.map { index in
                let description = index == command.words.count - 1 ? " -d " + quoted(command.summary) : ""
                return
                    "complete -c hwkey -f -n '__hwkey_at \(command.words[..<index].joined())' -a \(command.words[index])\(description)"
            }
        }
        let options =
            Option.global.map { line($0, when: nil) }
            + Command.all.flatMap { command in command.options.map { line($0, when: command.name) } }
        return ([finder] + words.uniqued + options).joined(separator: "\n") + "\n"
    }
}
