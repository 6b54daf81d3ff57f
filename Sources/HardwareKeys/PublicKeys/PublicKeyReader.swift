import FoundationEssentials
import HardwareKeysCrypto
import HardwareKeysEncoding

/// Recognizes a public key in whatever form people have it.
enum PublicKeyReader {
    static func key(in contents: Data) throws -> P256PublicKey {
        try Limit.check(contents.count, atMost: Limit.smallFile, "The public key")
        if let key = try key(inBinary: contents) { return key }
        let text = contents.pastedText
        let document = try JSONValue(objectIn: text)
        // JSON may have escaped any character of a PEM block.
        let unescaped = text.contains("\\u00") ? document?.descendants.compactMap(\.text).joined(separator: "\n") : nil
        let blocks = try PEM.blocks(in: unescaped ?? text)
        if !blocks.isEmpty { return try key(inPEM: blocks) }
        if let document, let key = try onlyKey(among: try keys(inJSON: document)) { return key }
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
        if let key = try key(inEncoded: words.joined()) ?? key(inEncoded: text) { return key }
        if let labelled = ForeignKey(labelledIn: text) { return try key(labelled) }
        if document != nil || text.contains("\"kty\"") { throw invalidJSON }
        throw HardwareKeyError.unreadable(
            text,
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

    private static func key(inEncoded text: String) throws -> P256PublicKey? {
        for decoded in ByteDump.readings(of: text) {
            if let key = try key(inBinary: decoded) { return key }
            if case let blocks = try PEM.blocks(in: decoded.pastedText), !blocks.isEmpty {
                return try key(inPEM: blocks)
            }
        }
        return nil
    }

    private static func key(_ foreign: ForeignKey) throws -> P256PublicKey {
        switch foreign {
        case .point(let point): return try P256PublicKey(x963Representation: point)
        case .privateKey: throw privateKeyGiven
        case .other(let kind): throw P256PublicKey.wrongKind(kind)
        }
    }

    private static func key(inBinary bytes: Data) throws -> P256PublicKey? {
        if let point = try Curve.p256.validatedPoint(bytes.count == 64 ? [4] + bytes : bytes) {
            return try P256PublicKey(x963Representation: point)
        }
        // Apple exports a private key as the public point followed by the scalar.
        if bytes.count == 97, try Curve.p256.validatedPoint(bytes.prefix(65)) != nil { throw privateKeyGiven }
        if let kind = try P256PublicKey.kind(ofForeignPoint: bytes) { throw P256PublicKey.wrongKind(kind) }
        if let foreign = ForeignKey(bytes) { return try key(foreign) }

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

    /// Services wrap a key in an answer of their own, so it is looked for at any depth.
    private static func keys(inJSON value: JSONValue) throws -> [P256PublicKey] {
        if let type = value["kty"]?.text { return [try key(inJWK: value, type: type)] }
        // .NET's ECParameters.
        if let x = value["Q"]?["X"]?.bytes, let y = value["Q"]?["Y"]?.bytes {
            return [try key(value["D"] == nil ? try ForeignKey(x: x, y: y) : .privateKey)]
        }
        if let text = value.text { return try key(inEncoded: text).map { [$0] } ?? [] }
        if let bytes = value.bytes, let key = try key(inBinary: bytes) { return [key] }
        return try value.children.flatMap(keys(inJSON:))
    }

    private static func key(inJWK jwk: JSONValue, type: String) throws -> P256PublicKey {
        guard jwk["d"] == nil else { throw privateKeyGiven }
        let (isEC, curve) = (type == "EC" || type == "EC-HSM", jwk["crv"]?.text)  // The second is Azure's.
        guard isEC || curve != "P-256" else { throw invalidJSON }
        guard isEC, curve == "P-256" else { throw P256PublicKey.wrongKind(curve ?? type) }
        guard let x = jwk["x"]?.bytes, let y = jwk["y"]?.bytes else { throw invalidJSON }
        return try P256PublicKey(rawRepresentation: try x.leftPadded(to: 32) + y.leftPadded(to: 32))
    }

    private static func onlyKey(among keys: [P256PublicKey]) throws -> P256PublicKey? {
        guard Set(keys).count <= 1 else {
            throw HardwareKeyError(.invalidInput, "This holds \(Set(keys).count) different public keys. Give only one.")
        }
        return keys.first
    }

    private static let invalidJSON = HardwareKeyError(
        .invalidInput,
        "This JSON is not a public JWK, and holds no other key. A JWK needs the kty EC, and crv, x and y.")

    private static let privateKeyGiven = HardwareKeyError(
        .invalidInput,
        "This is a private key. Give its public key, which `openssl pkey -pubout -in FILE` prints for a PEM file.")
}

extension HardwareKeyError {
    static func unreadable(_ text: String, _ usualMessage: String) -> Self {
        let abridged = "The debugger left out some of the bytes, where the dots are. Print them as Base64 instead."
        return Self(.invalidInput, ByteDump.isAbridged(text) ? abridged : usualMessage)
    }
}
