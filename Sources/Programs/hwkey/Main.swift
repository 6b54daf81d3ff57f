import CHardwareKeysSystem
import FoundationEssentials
import Glibc
import HardwareKeys
import HardwareKeysEncoding
import HardwareKeysHome
import HardwareKeysProgram
import HardwareKeysSystem

@main
enum Main {
    static func main() async {
        Program.start()
        hwk_absorb_signal(SIGXFSZ)
        hwk_clean_up_on_signals()
        if File.standardError.isTerminal { Wait.announce { Console.say("\($0)") } }
        do {
            Console.configure(from: Parser.options(in: Array(CommandLine.arguments.dropFirst())))
            switch try Parser.parse(try Program.arguments()) {
            case .print(let text): try File.standardOutput.write(text.utf8Data)
            case .run(let command, let arguments):
                try await Program.awaitFirstThread()
                let call = try Invocation(arguments)
                let home = call.home.folder.filePath
                let mayHandOverHome = geteuid() == 0 && FileSystem.mode(of: home) == nil
                defer { if mayHandOverHome { warnIfHandedOver(home) } }
                try await command.run(call)
            }
            exit(0)
        } catch {
            let failure = error as? HardwareKeyError ?? HardwareKeyError(.systemFailure, "\(error)")
            // A reader that has seen enough, such as `head`, needs no complaint.
            if failure.code != .storageFailure || failure.backendStatus != UInt32(EPIPE) {
                Console.report(failure)
            }
            exit(failure.code.category.rawValue)
        }
    }

    private static func warnIfHandedOver(_ home: String) {
        guard let user = Ownership.user(of: home) else { return }
        Console.warn(
            "the new home \(home.quoted) belongs to user \(user.id), like the folder around it. That user can use what is in it."
        )
    }
}

extension HardwareKeyError {
    static func usage(_ message: String) -> Self { Self(.invalidInput, message) }
}
