import CHardwareKeysSystem
import FoundationEssentials
import Glibc
import HardwareKeys
import HardwareKeysEncoding
import HardwareKeysProgram
import HardwareKeysSystem

@main
enum Main {
    static let version = "0.1.0"

    static func main() async {
        Program.start()
        hwk_absorb_signal(SIGXFSZ)
        hwk_clean_up_on_signals()
        if File.standardError.isTerminal { Wait.announce(with: Console.say) }
        do {
            switch try Parser.parse(try Program.arguments()) {
            case .print(let text): try File.standardOutput.write(text.utf8Data)
            case .run(let command, let arguments): try await command.run(try Invocation(arguments))
            }
            exit(0)
        } catch {
            let failure = error as? HardwareKeyError ?? HardwareKeyError(.systemFailure, "\(error)")
            // A reader that has seen enough, such as `head`, needs no complaint.
            if failure.code != .storageFailure || failure.backendStatus != UInt32(EPIPE) {
                Console.say("hwkey: \(failure.message)")
            }
            exit(failure.code.category.rawValue)
        }
    }
}

extension HardwareKeyError {
    static func usage(_ message: String) -> Self { Self(.invalidInput, message) }
}
