package import FoundationEssentials
import Glibc
package import HardwareKeys
import HardwareKeysSystem

/// The folder and the TPM that `hwkey` and its age plugin work with.
package struct Home: Sendable {
    package let folder: URL
    package let store: TPM2KeyStore
    package let bootApprovals: BootApprovalDirectory

    /// What is nil comes from the environment.
    package init(folder: String? = nil, tpm: String? = nil, timeout: Duration = .seconds(30)) throws {
        let path = try folder ?? Self.variable("HWKEY_HOME") ?? Self.dataFolder() + "/hwkey"
        guard !path.isEmpty else { throw HardwareKeyError(.invalidInput, "--home is empty. Name a folder.") }
        let root = URL(literalPath: path)
        let location: TPM2KeyStore.Location =
            switch tpm ?? Self.variable("HWKEY_TPM") ?? "device" {
            case "emulator": .emulator(at: root.appending(path: "emulator"))
            case let tcti: .tcti(tcti)
            }
        self.folder = root
        bootApprovals = BootApprovalDirectory(at: root.appending(path: "boot-approvals"))
        store = TPM2KeyStore(location, bootApprovals: bootApprovals, timeout: timeout)
    }

    package func keys(_ authentication: AuthenticationContext = .nonInteractive) -> KeyDirectory {
        KeyDirectory(at: folder.appending(path: "keys"), store: store, authentication: authentication)
    }

    /// An empty variable counts as unset.
    package static func variable(_ name: String) -> String? {
        getenv(name).map { String(cString: $0) }.flatMap { $0.isEmpty ? nil : $0 }
    }

    /// Runs a shell command with the challenge on its standard input, and reads the signature from its output.
    package static func approver(command: String?) -> AuthenticationContext.Approver {
        { request in
            guard let command = command ?? variable("HWKEY_APPROVER_COMMAND") else {
                throw HardwareKeyError(
                    .notApproved,
                    "Each use of this key needs an approval. Give --approver-command, or set HWKEY_APPROVER_COMMAND.")
            }
            let environment = ["HWKEY_KEY_NAME": request.keyName ?? "", "HWKEY_REASON": request.reason]
            do {
                return try await HelperProgram.answer(
                    ["/bin/sh", "-c", command], input: request.challenge, environment: environment
                )
                .map(P256Signature.init(parsing:))
            } catch let error as HardwareKeyError {
                throw HardwareKeyError(.notApproved, "The approver command gave no approval. \(error.message)")
            }
        }
    }

    private static func dataFolder() throws -> String {
        if let folder = variable("XDG_DATA_HOME"), folder.hasPrefix("/") { return folder }
        guard let home = variable("HOME") ?? getpwuid(geteuid()).map({ String(cString: $0.pointee.pw_dir) }) else {
            throw HardwareKeyError(.invalidInput, "This user has no home folder. Give --home, or set HWKEY_HOME.")
        }
        return home + "/.local/share"
    }
}
