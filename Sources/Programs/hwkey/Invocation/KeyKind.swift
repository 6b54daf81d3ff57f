import FoundationEssentials
import HardwareKeys
import HardwareKeysCrypto
import HardwareKeysEncoding
import HardwareKeysSystem

extension Option {
    static let keyType = Option(
        "type", KeyAlgorithm.ofNamedKeys.map(\.description).joined(separator: "|"),
        help: "p256 by default, or what a private key's file holds.")
    static let usage = Option(
        "usage", "sign|agree|both|mac|derive",
        help:
            "What the key may do: for p256 both by default, where decrypting is agreeing; for hmac mac, or else derive. Other types only sign."
    )
    static let passphraseFile = Option(
        "passphrase-file", "FILE", help: "Read the private key's passphrase from a file instead of asking.")
    fileprivate static let trim = Option(
        "trim", help: "Leave out the final newline or byte order mark of an HMAC key in text.")
    fileprivate static let exact = Option("exact", help: "Keep them as part of the key.")

    static let existingKey = [keyType, usage, passphraseFile, trim, exact]
}

extension KeyUsage {
    fileprivate static let words: [KeyUsage: String] = [
        .signing: "sign", .agreement: "agree", [.signing, .agreement]: "both", .mac: "mac",
        .derivation: "derive",
    ]

    var word: String { Self.words[self] ?? description }
}

extension Invocation {
    /// What --type and --usage ask for. An existing key brings its own type.
    func keyOptions(_ access: AccessControl, for existing: ExistingKey? = nil) throws -> KeyOptions {
        let algorithm = has(.keyType) ? keyAlgorithm : existing?.algorithm ?? .p256
        let usage = KeyUsage.words.first { $0.value == self[.usage] }?.key
        if let usage, !algorithm.usages.contains(usage) {
            let fitting = KeyAlgorithm.ofNamedKeys.filter { $0.usages.contains(usage) }.map(\.description)
            throw HardwareKeyError.usage("--usage \(usage.word) goes with --type \(fitting.joined(separator: " or ")).")
        }
        let options = KeyOptions(algorithm: algorithm, usage: usage, accessControl: access)
        try options.check(for: existing)
        return options
    }

    private var keyAlgorithm: KeyAlgorithm { self[.keyType].flatMap(KeyAlgorithm.init(named:)) ?? .p256 }

    func existingKey(in path: String?) async throws -> ExistingKey {
        var contents = try secretInput(path, "the key's file").readToEnd(limit: Limit.smallFile, "The key's file")
        defer { contents.wipe() }
        guard [Option.trim, .exact].count(where: has) <= (keyAlgorithm == .hmac ? 1 : 0) else {
            throw HardwareKeyError.usage("Give at most one of --trim and --exact, and only with --type hmac.")
        }
        guard keyAlgorithm != .hmac else {
            if has(.passphraseFile) { Console.warn("--passphrase-file was not used, because an HMAC key has none.") }
            return try ExistingKey(hmacKey: contents, text: has(.trim) ? .trim : has(.exact) ? .exact : .refuse)
        }
        return try await withPassphrase {
            try await ExistingKey(
                parsingPrivateKey: contents, allowingBareScalar: self[.keyType] == "p256", passphrase: $0)
        }
    }

    /// Lets `read` ask for a file's passphrase.
    func withPassphrase<Value>(_ read: (PrivateKeyReader.Passphrase) async throws -> Value) async throws -> Value {
        var wasAsked = false
        let value = try await read {
            wasAsked = true
            if let passphrase = try readPIN(.passphraseFile) { return passphrase }
            let unavailable = HardwareKeyError(
                .pinRequired,
                "The private key has a passphrase, and there is no terminal to ask on. Give --passphrase-file.")
            return try await Console.askSecret("The private key's passphrase", unavailable: unavailable).map(
                PIN.init(bytes:))
        }
        if has(.passphraseFile), !wasAsked { Console.warn("--passphrase-file was not used, because the key has none.") }
        return value
    }

    /// A file of certificates, which may be a PKCS #12 file with a passphrase.
    func certificates(in path: String) async throws -> Data {
        let contents = try contents(path, "The certificate file")
        guard try EncryptedKeyFile.isPKCS12(contents.decodedIfBase64) else { return contents }
        let bundle = try await withPassphrase {
            try await PrivateKeyReader.bundle(inPKCS12: contents.decodedIfBase64, $0)
        }
        return bundle.certificates.map { PEM(label: "CERTIFICATE", contents: $0).text }.joined().utf8Data
    }
}
