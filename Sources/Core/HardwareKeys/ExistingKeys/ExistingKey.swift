public import FoundationEssentials
import HardwareKeysCrypto
import HardwareKeysEncoding

/// A key in ordinary memory, on its way into hardware. It is wiped after use and never printed.
public struct ExistingKey: Sendable {
    private static let hmacBlockByteCount = 64

    /// The public half of a P-256 key. Nil for any other.
    public var publicKey: P256PublicKey? { anyPublicKey?.p256 }
    /// What kind of key it is.
    public var algorithm: KeyAlgorithm { anyPublicKey?.algorithm ?? .hmac }
    package let anyPublicKey: AnyPublicKey?
    package let secret: SecretBytes

    /// What to make of an HMAC key that is text, and ends in a line end or starts with a byte order mark.
    ///
    /// Editors and `echo` add those. The other side usually has the text alone, and then no code would match.
    public struct TextHandling: Hashable, Sendable {
        private let name: String

        /// Throws `invalidInput`.
        public static let refuse = TextHandling(name: "refuse")
        /// Takes the text without them.
        public static let trim = TextHandling(name: "trim")
        /// Takes every byte.
        public static let exact = TextHandling(name: "exact")
    }

    /// Takes the bytes of an HMAC key: at least one, and up to 64 KiB. Bytes that are not text are always taken as they are.
    public init(hmacKey bytes: some ContiguousBytes, text handling: TextHandling = .refuse) throws {
        var given = SecretBuffer(bytes)
        if handling != .exact, let trimmed = Self.trimmedText(given), trimmed != given {
            guard handling == .trim else {
                throw HardwareKeyError(
                    .invalidInput,
                    advising:
                        "The HMAC key is text with a final newline or a byte order mark, which the other side is unlikely to have. "
                        + "Give \(step: .trimText) to leave that out, or \(step: .takeTextExactly) if it is part of the key."
                )
            }
            given = trimmed
        }
        guard given.count > 0 else {
            throw HardwareKeyError(.invalidInput, "The HMAC key is empty. Check the file or program that it came from.")
        }
        try Limit.check(given.count, atMost: Limit.smallFile, "The HMAC key")
        // HMAC itself hashes a long key and pads a short one, so the codes stay the standard ones.
        var fitted = given.count > Self.hmacBlockByteCount ? try Hash.sha256.digest(given) : given.exposed
        defer { fitted.wipe() }
        let padding = Data(count: max(0, Hash.sha256.byteCount - fitted.count))
        (anyPublicKey, secret) = (nil, SecretBytes(buffer: try SecretBuffer(joining: [fitted, padding])))
    }

    /// Reads a private key: PKCS #8, PKCS #1, PKCS #12 or SEC 1 as PEM or DER, OpenSSH's format, a JWK, Google's JSON key file, or Apple's X9.63 bytes.
    ///
    /// Algorithms that ``KeyAlgorithm`` lacks are refused by name. An OpenSSH key with a passphrase needs the program `ssh-keygen`.
    ///
    /// - Parameters:
    ///   - contents: The file's contents.
    ///   - allowingBareScalar: Also takes the bare 32 bytes, as they are or in hex or Base64. Nothing in those says that they are P-256.
    ///   - passphrase: Called only if the key has one. Return nil if you do not have it.
    public init(
        parsingPrivateKey contents: Data, allowingBareScalar: Bool = false,
        passphrase: () async throws -> PIN? = { nil }
    ) async throws {
        try self.init(
            try await PrivateKeyReader.key(in: contents, allowingBareScalar: allowingBareScalar, passphrase: passphrase)
        )
    }

    package init(_ key: AnySoftwareKey) throws {
        (anyPublicKey, secret) = (key.publicKey, SecretBytes(buffer: try key.importSecret))
    }

    package init(_ key: SoftwareKey) throws { try self.init(AnySoftwareKey(trusting: key.key)) }

    /// From the secret of an import request.
    package init(secret: SecretBytes, of algorithm: KeyAlgorithm) throws {
        guard algorithm != .sealed else { throw HardwareKeyError(.invalidInput, "A sealed secret cannot be imported.") }
        self =
            try algorithm.shape.map { try Self(AnySoftwareKey($0, importSecret: secret.buffer)) }
            ?? Self(hmacKey: secret, text: .exact)
    }

    /// Nil unless the key is text.
    private static func trimmedText(_ key: SecretBuffer) -> SecretBuffer? {
        var bytes = key.exposed
        defer { bytes.wipe() }
        var text = bytes.normalizedText
        while text.last?.isLineEnd == true { text.removeLast() }
        let hasControls = text.contains { $0 < 0x20 && !$0.isWhiteSpace }
        return hasControls || String(validating: text, as: UTF8.self) == nil ? nil : SecretBuffer(text)
    }
}
