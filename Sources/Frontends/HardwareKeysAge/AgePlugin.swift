import FoundationEssentials
package import HardwareKeys
import HardwareKeysEncoding
import HardwareKeysSystem

/// The two state machines of age's plugin protocol. Unknown commands are ignored, and failures are told to age.
package struct AgePlugin: Sendable {
    /// A failure that age attributes to one recipient, identity or stanza.
    private struct Complaint: Error {
        let subject: [String]
        let cause: any Error
    }

    private let channel: AgeChannel
    private let describe: @Sendable (any Error) -> String

    /// - Parameter describe: Words an error for the user of age.
    package init(channel: AgeChannel, describing describe: @escaping @Sendable (any Error) -> String = { "\($0)" }) {
        self.channel = channel
        self.describe = describe
    }

    /// Has age ask for the PIN.
    package var prompt: AuthenticationContext.Prompt {
        { try await askPIN("PIN for \(($0.keyName ?? "").quoted):") }
    }

    @Sendable package func askSecurityKeysPIN() async throws -> PIN? { try await askPIN("The security key's own PIN:") }

    /// If age has gone, the next question finds that out.
    @Sendable package func tell(_ message: String) { _ = try? channel.ask(["msg"], body: message.utf8Data) }

    private func askPIN(_ question: String) async throws -> PIN? {
        try await offload { try channel.ask(["request-secret"], body: question.utf8Data) }.map(PIN.init(bytes:))
    }

    /// `recipient-v1`, which needs no hardware.
    package func wrap() async throws {
        try await converse { commands in
            let recipients =
                try Self.parse("recipient", in: commands) { try P256PublicKey(parsing: $0.utf8Data) }
                + Self.parse("identity", in: commands, AgeIdentity.decode)
            for (file, command) in commands.filter({ $0.words == ["wrap-file-key"] }).enumerated() {
                for recipient in recipients {
                    let stanza = try TaggedStanza(wrapping: command.body, to: recipient)
                    try channel.ask(["recipient-stanza", String(file)] + stanza.arguments, body: stanza.body)
                }
            }
        }
    }

    /// `identity-v1`.
    ///
    /// - Parameter cleanUp: Runs before the last word to age, which ends its plugin as soon as it hears that.
    package func unwrap(with keys: @Sendable () throws -> KeyDirectory, thenRun cleanUp: @Sendable () async -> Void)
        async throws
    {
        try await converse(thenRun: cleanUp) { commands in
            let identities = try Self.parse("identity", in: commands, AgeIdentity.decode)
            let files = Dictionary(
                grouping: commands.filter { $0.words.count >= 3 && $0.words[0] == "recipient-stanza" }
            ) { Int($0.words[1]) ?? 0 }
            for (file, stanzas) in files.sorted(by: { $0.key < $1.key }) {
                let ours = try stanzas.enumerated().filter { $1.words[2] == TaggedStanza.type }.map { index, stanza in
                    do {
                        return try TaggedStanza(arguments: Array(stanza.words.dropFirst(3)), body: stanza.body)
                    } catch {
                        throw Complaint(subject: ["stanza", String(file), String(index)], cause: error)
                    }
                }
                if let fileKey = try await fileKey(in: ours, for: identities, keys) {
                    try channel.ask(["file-key", String(file)], body: fileKey)
                }
            }
        }
    }

    /// An error would keep age from trying its other identities. So trouble with a key is only told, if no other opens the file.
    private func fileKey(in stanzas: [TaggedStanza], for identities: [P256PublicKey], _ keys: () throws -> KeyDirectory)
        async throws -> Data?
    {
        var troubles: [any Error] = []
        for identity in identities.uniqued {
            for stanza in stanzas where try stanza.isAddressed(to: identity) {
                do {
                    return try await stanza.unwrap(with: try await Self.key(identity, in: try keys()))
                } catch  where error.hardwareKeyCode != .decryptionFailed {
                    troubles.append(error)
                    break
                } catch {
                    continue
                }
            }
        }
        for trouble in troubles { tell(describe(trouble)) }
        return nil
    }

    private func converse(thenRun cleanUp: () async -> Void = {}, _ work: ([AgeChannel.Stanza]) async throws -> Void)
        async throws
    {
        let commands = try channel.receivePhase()
        do {
            try await work(commands)
            await cleanUp()
        } catch {
            await cleanUp()
            let complaint = error as? Complaint ?? Complaint(subject: ["internal"], cause: error)
            try channel.ask(["error"] + complaint.subject, body: describe(complaint.cause).utf8Data)
        }
        try channel.send(["done"])
    }

    private static func parse(
        _ kind: String, in commands: [AgeChannel.Stanza], _ decode: (String) throws -> P256PublicKey
    ) throws -> [P256PublicKey] {
        try commands.filter { $0.words.first == "add-" + kind }.enumerated().map { index, command in
            do { return try decode(command.words.dropFirst().joined()) } catch {
                throw Complaint(subject: [kind, String(index)], cause: error)
            }
        }
    }

    private static func key(_ identity: P256PublicKey, in keys: KeyDirectory) async throws -> HardwareKey {
        guard
            let key = try await keys.everyVersion(skippingUnreadable: true).compactMap({ try? HardwareKey($0) }).first(
                where: {
                    $0.publicKey == identity
                })
        else {
            throw HardwareKeyError(
                .notFound,
                "The identity's key is not in \(keys.files.folder.quoted). Set HWKEY_HOME, or restore the key's file.")
        }
        return key
    }
}
