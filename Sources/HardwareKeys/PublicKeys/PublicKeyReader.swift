import FoundationEssentials
import HardwareKeysCrypto
import HardwareKeysEncoding

/// Recognizes a public key in whatever form people have it.
enum PublicKeyReader {
    static func key(in contents: Data) throws -> P256PublicKey {
        try Limit.check(contents.count, atMost: Limit.smallFile, "The public key")
        if let key = try key(inBinary: contents) { return key }
        let text = contents.pastedText
        let blocks = try PEM.blocks(in: text)
        if !blocks.isEmpty { return try key(inPEM: blocks) }
        if text.hasPrefix("{") || text.contains("\"kty\""), let end = text.lastIndex(of: "}") {
            return try key(inJWK: String(text[...end].drop { $0 != "{" }))
        }
        if text.contains("AGE-SECRET-KEY-") { throw privateKeyGiven }

        let lines = text.split(separator: "\n").map(\.trimmed).filter { !$0.hasPrefix("#") && !$0.hasPrefix("```") }
        let words = lines.flatMap { $0.split { $0.isWhitespace || $0 == "\"" || $0 == "'" } }.map(String.init)
        // RFC 4716, as PuTTY saves keys.
        if text.hasPrefix("---- BEGIN SSH2"),
            let key = try key(inWord: lines.filter { !$0.contains(":") && !$0.hasPrefix("-") }.joined())
        {
            return key
        }
        if let key = try onlyKey(among: try words.compactMap(key(inWord:))) { return key }
        let joined = words.joined()
        for case let decoded? in [Data(hex: joined), Data(anyBase64: joined)] {
            if let key = try key(inBinary: decoded) { return key }
            if case let blocks = try PEM.blocks(in: decoded.pastedText), !blocks.isEmpty {
                return try key(inPEM: blocks)
            }
        }
        throw HardwareKeyError(
            .invalidInput,
            "\(text.isEmpty ? "The public key is empty" : "This is not a P-256 public key"). Give one as PEM, DER, "
                + "a point, Base64, hex, a JWK, an OpenSSH line, an age recipient or a certificate.")
    }

    static func key(inPEM blocks: [PEM]) throws -> P256PublicKey {
        let keys = blocks.filter { $0.label == "PUBLIC KEY" }
        if let key = try onlyKey(among: try keys.map { try P256PublicKey(derRepresentation: $0.contents) }) {
            return key
        }
        // In a chain, the first certificate is the subject's.
        if let certificate = blocks.first(where: { $0.label.hasSuffix("CERTIFICATE") }),
            let key = try key(inBinary: certificate.contents)
        {
            return key
        }
        if blocks.contains(where: { $0.label.hasSuffix("PRIVATE KEY") }) { throw privateKeyGiven }
        if blocks.contains(where: { $0.label == "RSA PUBLIC KEY" }) { throw P256PublicKey.wrongKind("RSA") }
        throw HardwareKeyError(
            .invalidInput, "This PEM text holds no public key. Give a PUBLIC KEY or CERTIFICATE block.")
    }

    private static func key(inBinary bytes: Data) throws -> P256PublicKey? {
        if let point = try Curve.p256.validatedPoint(bytes.count == 64 ? [4] + bytes : bytes) {
            return try P256PublicKey(x963Representation: point)
        }
        // Apple exports a private key as the public point followed by the scalar.
        if bytes.count == 97, try Curve.p256.validatedPoint(bytes.prefix(65)) != nil { throw privateKeyGiven }
        if let kind = try P256PublicKey.kind(ofForeignPoint: bytes) { throw P256PublicKey.wrongKind(kind) }

        guard let fields = try? DER(parsing: bytes).children() else { return nil }
        if fields.count == 2, fields[1].tag == DER.Tag.bitString { return try P256PublicKey(derRepresentation: bytes) }
        if fields.count == 3, let signed = try? fields[0].children(),
            let subjectKey = signed.drop(while: { $0.tag == DER.Tag.explicit(0) }).dropFirst(5).first
        {
            return try P256PublicKey(derRepresentation: subjectKey.encoded)
        }
        if try AsymmetricKey(privateKeyInfo: bytes) != nil { throw privateKeyGiven }
        return nil
    }

    /// An age recipient, or the Base64 field of an OpenSSH line.
    private static func key(inWord word: String) throws -> P256PublicKey? {
        if word.lowercased().hasPrefix("age1"), let (prefix, point) = Bech32.decode(word) {
            guard prefix != "age" else { throw P256PublicKey.wrongKind("X25519") }
            return try P256PublicKey(compressedRepresentation: point)
        }
        guard word.hasPrefix("AAAA"), let blob = Data(anyBase64: word),
            ["ssh-", "ecdsa-", "sk-"].contains(where: { blob.dropFirst(4).starts(with: $0.utf8) })
        else { return nil }
        return try P256PublicKey(sshBlob: blob)
    }

    private struct JWK: Decodable {
        var kty, crv, x, y, d: String?
        var keys: [JWK]?
    }

    private static func key(inJWK text: String) throws -> P256PublicKey {
        let invalid = HardwareKeyError(
            .invalidInput, "This JSON is not a public JWK. It needs the kty EC, and crv, x and y.")
        guard let document = try JSON.decode(JWK.self, from: text.utf8Data) else { throw invalid }
        let keys = try (document.keys ?? [document]).map { jwk in
            guard jwk.d == nil else { throw privateKeyGiven }
            guard let type = jwk.kty, type == "EC" || jwk.crv != "P-256" else { throw invalid }
            guard type == "EC", jwk.crv == "P-256" else { throw P256PublicKey.wrongKind(jwk.crv ?? type) }
            guard let x = jwk.x.flatMap(Data.init(anyBase64:)), let y = jwk.y.flatMap(Data.init(anyBase64:)) else {
                throw invalid
            }
            return try P256PublicKey(rawRepresentation: try x.leftPadded(to: 32) + y.leftPadded(to: 32))
        }
        guard let key = try onlyKey(among: keys) else { throw invalid }
        return key
    }

    private static func onlyKey(among keys: [P256PublicKey]) throws -> P256PublicKey? {
        guard Set(keys).count <= 1 else {
            throw HardwareKeyError(.invalidInput, "This holds \(Set(keys).count) different public keys. Give only one.")
        }
        return keys.first
    }

    private static let privateKeyGiven = HardwareKeyError(
        .invalidInput,
        "This is a private key. Give its public key, which `openssl pkey -pubout -in FILE` prints for a PEM file.")
}
