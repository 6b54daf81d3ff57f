import CHardwareKeysQuickStart
import CHardwareKeysSystem
import FoundationEssentials
import Glibc
import HardwareKeys
import HardwareKeysPrimitives
import HardwareKeysTPM2

@main
enum Main {
    static let version = "0.1.0"
    /// Whether TSS2_LOG came from the user. Read before it is set here.
    static let hadLogSetting = getenv("TSS2_LOG") != nil

    static func main() async {
        prepareProcess()
        do {
            switch try Parser.parse(try arguments()) {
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

    private static func prepareProcess() {
        // Were a standard stream closed, the next file opened would take its place and get our output.
        for descriptor in 0...2 where fcntl(Int32(descriptor), F_GETFD) < 0 {
            _ = open("/dev/null", descriptor == 0 ? O_WRONLY : O_RDONLY)
        }
        _ = hadLogSetting
        TPM2KeyStore.silenceTSSLog()
        hwk_quick_start { LibraryContext.warmUp() }
        signal(SIGPIPE, SIG_IGN)
        signal(SIGXFSZ, SIG_IGN)
        hwk_clean_up_on_signals()
        hwk_forbid_inspection()
    }

    /// Repairing invalid UTF-8 would make different names equal.
    private static func arguments() throws -> [String] {
        var arguments: [String] = []
        while let bytes = hwk_argument(Int32(arguments.count + 1)) {
            guard let argument = String(validatingCString: bytes) else {
                throw HardwareKeyError.usage(
                    "Argument \(arguments.count + 1) is not UTF-8. For a file, rename it or redirect from it.")
            }
            arguments.append(argument)
        }
        return arguments
    }
}

extension HardwareKeyError {
    static func usage(_ message: String) -> Self { Self(.invalidInput, message) }
}
