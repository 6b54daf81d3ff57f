import Glibc
import HardwareKeysSealedStorage
import HardwareKeysSystem

extension Option {
    fileprivate static let context = Option(
        "context", "TEXT", help: "A label that must be the same for sealing and unsealing.")
}

extension Command {
    static let sealingCommands = [
        Command(
            "seal [FILE]", "Encrypt a file of any size so that only this machine's vault opens it.",
            details: "The vault is created on first use.",
            options: [.context, .allowEmpty, .output], example: "hwkey seal backup.tar -o backup.tar.sealed"
        ) { call in
            try await call.stream("Sealing", .binary()) { read, write in
                // Before any vault is made.
                let read = call.has(.allowEmpty) ? read : try await Vault.refusingEmpty(read)
                try await call.vaultCreatedIfMissing().seal(
                    from: read, to: write, context: call[.context] ?? "", allowingEmpty: true)
            }
        },
        Command(
            "unseal [FILE]", "Open a sealed file.",
            details: "With -o, a file that does not check out leaves nothing behind.",
            options: [.context, .output], example: "hwkey unseal backup.tar.sealed -o backup.tar"
        ) { call in
            try await call.stream("Unsealing", .secret) {
                try await call.vault().unseal(from: $0, to: $1, context: call[.context] ?? "")
            }
        },
    ]
}

extension Invocation {
    fileprivate func stream(
        _ verb: String, _ content: Output.Content,
        _ body: (@escaping Vault.Reader, @escaping Vault.Writer) async throws -> Void
    ) async throws {
        let input = try input(operand(0), mayBeReplaced: true)
        let output = try output(content, mayReplacePrivateKey: !content.isSecret && isOutput(FileStamp(input)))
        let (progress, total) = (Progress(verb, isEnabled: !output.isTerminal && !input.isTerminal), input.size)
        defer { progress.clear() }
        // The program that feeds us may be asking for a PIN, or creating the vault.
        _ = try input.wait(for: POLLIN, until: nil)

        try await body(
            { buffer in
                let count = try input.read(into: buffer)
                progress.add(bytes: count, of: total)
                return count
            }, { try output.write($0) })
        try output.finish()
    }
}
