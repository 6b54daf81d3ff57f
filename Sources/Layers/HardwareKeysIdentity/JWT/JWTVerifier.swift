public import FoundationEssentials
public import HardwareKeys
import HardwareKeysCrypto
import HardwareKeysEncoding

/// Checks tokens against keys that you trust. It needs no hardware, and never takes a key from a token.
public struct JWTVerifier: Sendable {
    private struct Header: Decodable {
        let alg: String
        let typ: String?
        let crit: JSONValue?
        let kid: JSONValue?
    }

    private var keys: [JWKSet.Entry]
    private var goesByKeyID = false
    private let issuer: String?
    private let audience: String?
    private let type: String?
    private let requiresExpiry: Bool
    private let leeway: TimeInterval
    private let clock: @Sendable () -> Date

    /// Creates a verifier.
    ///
    /// - Parameters:
    ///   - keys: A token must be signed by one of them. Keep the old key here for a while after you change it.
    ///   - issuer: If given, `iss` must be this.
    ///   - audience: If given, `aud` must be or contain this. If not, a token that has `aud` is rejected.
    ///   - type: If given, the header's `typ` must be this, such as `at+jwt`.
    ///   - requiresExpiry: Whether a token without `exp` is rejected.
    ///   - leeway: How far the signer's clock may differ, for `exp` and `nbf`.
    ///   - clock: The present time.
    public init(
        keys: [AnyPublicKey], issuer: String? = nil, audience: String? = nil, type: String? = nil,
        requiresExpiry: Bool = true, leeway: Duration = .seconds(60), clock: @escaping @Sendable () -> Date = { Date() }
    ) {
        self.keys = keys.map { JWKSet.Entry(key: $0) }
        self.issuer = issuer
        self.audience = audience
        self.type = type
        self.requiresExpiry = requiresExpiry
        self.leeway = leeway / .seconds(1)
        self.clock = clock
    }

    /// The same for P-256 keys.
    public init(
        keys: [P256PublicKey], issuer: String? = nil, audience: String? = nil, type: String? = nil,
        requiresExpiry: Bool = true, leeway: Duration = .seconds(60), clock: @escaping @Sendable () -> Date = { Date() }
    ) {
        self.init(
            keys: keys.map(AnyPublicKey.init), issuer: issuer, audience: audience, type: type,
            requiresExpiry: requiresExpiry, leeway: leeway, clock: clock)
    }

    /// Creates a verifier that goes by each token's `kid`, and throws `unknownKeyID` for one that the set lacks.
    public init(
        keySet: JWKSet, issuer: String? = nil, audience: String? = nil, type: String? = nil,
        requiresExpiry: Bool = true, leeway: Duration = .seconds(60), clock: @escaping @Sendable () -> Date = { Date() }
    ) {
        self.init(
            keys: keySet.keys, issuer: issuer, audience: audience, type: type, requiresExpiry: requiresExpiry,
            leeway: leeway, clock: clock)
        (keys, goesByKeyID) = (keySet.entries, true)
    }

    /// Returns the claims of a token that checks out. A `Date` among them is read from seconds since 1970.
    ///
    /// Throws `invalidSignature`, `expiredToken`, `unknownKeyID`, or for any other reason `invalidToken`. No error repeats the token.
    public func verify<Claims: Decodable>(_ token: String, as type: Claims.Type) throws -> Claims {
        guard token.utf8.count <= 2 * Limit.protocolMessage else {
            throw Self.invalid("is larger than the limit of 512 KiB")
        }
        let texts = token.trimmed.utf8.split(separator: UInt8(ascii: "."), omittingEmptySubsequences: false)
        let parts = texts.compactMap { Self.decoded(Data($0)) }
        guard texts.count == 3, parts.count == 3 else {
            throw HardwareKeyError(
                .invalidToken, #"The token is not three parts in Base64url. Give all of it, and no "Bearer" before it."#
            )
        }
        let header = try Self.decode(Header.self, from: parts[0], "has a header that cannot be read")
        try check(header)
        try checkSignature(parts[2], under: header, over: Data(texts[0]) + [UInt8(ascii: ".")] + texts[1])
        try check(
            claims: try Self.decode([String: JSONValue].self, from: parts[1], "has claims that are no JSON object"))
        return try Self.decode(type, from: parts[1], "lacks a claim that \(type) needs, or has one of another type")
    }

    private func check(_ header: Header) throws {
        guard header.crit == nil else { throw Self.invalid("demands an extension that is not known here") }
        func mediaType(_ text: String) -> String { (text.contains("/") ? text : "application/" + text).lowercased() }
        if let type, header.typ.map(mediaType) != mediaType(type) {
            throw Self.invalid("is not of the type \(type.quoted)")
        }
    }

    private func keys(for header: Header) throws -> [JWKSet.Entry] {
        guard goesByKeyID, let id = header.kid?.text else { return keys }
        let named = keys.filter { $0.id?.utf8.elementsEqual(id.utf8) ?? true }
        guard !named.isEmpty else {
            throw HardwareKeyError(
                .unknownKeyID, "The token names a key that the set lacks. Fetch the issuer's set again.")
        }
        return named
    }

    private func checkSignature(_ bytes: Data, under header: Header, over message: Data) throws {
        // The key says which algorithms there are, and the token only chooses among those.
        let known = try keys(for: header).flatMap { entry in entry.algorithms.map { (key: entry.key, algorithm: $0) } }
        let fitting = known.filter { $0.algorithm.name == header.alg }
        if let usual = known.first, fitting.isEmpty { throw Self.invalid("is not signed with \(usual.algorithm.name)") }
        for (key, algorithm) in fitting
        where try key.accepts(bytes, forDigest: algorithm.hash.digest(message), algorithm.padding) { return }
        throw HardwareKeyError(
            .invalidSignature, "The token was changed, or is not signed by one of the verifier's keys.")
    }

    private func check(claims: [String: JSONValue]) throws {
        // By bytes, since Swift would take differently composed texts for equal.
        func matches(_ value: JSONValue?, _ expected: String) -> Bool {
            value?.text?.utf8.elementsEqual(expected.utf8) ?? false
        }
        if let issuer, !matches(claims["iss"], issuer) { throw Self.invalid("is not from the issuer \(issuer.quoted)") }
        if let audience {
            var audiences = [claims["aud"]]
            if case .array(let several)? = claims["aud"] { audiences = several }
            guard audiences.contains(where: { matches($0, audience) }) else {
                throw Self.invalid("is not for the audience \(audience.quoted)")
            }
        } else if claims["aud"] != nil {
            throw Self.invalid("is for an audience, and the verifier names none")
        }

        let now = clock().timeIntervalSince1970
        let (expiry, start) = (try Self.time(claims["exp"]), try Self.time(claims["nbf"]))
        if requiresExpiry, expiry == nil { throw Self.invalid("has no exp, and so would never expire") }
        if let expiry, now - leeway >= expiry {
            throw HardwareKeyError(.expiredToken, "The token has expired. Get a new one.")
        }
        if let start, now + leeway < start { throw Self.invalid("is not valid yet") }
    }

    private static func time(_ claim: JSONValue?) throws -> Double? {
        guard let claim else { return nil }
        guard case .number(let seconds) = claim else { throw invalid("has an exp or nbf that is no number") }
        return seconds
    }

    /// Only the one spelling that RFC 7515 allows.
    private static func decoded(_ text: Data) -> Data? {
        guard let bytes = Data(anyBase64: text), bytes.base64URL.utf8.elementsEqual(text) else { return nil }
        return bytes
    }

    private static func decode<Value: Decodable>(_ type: Value.Type, from json: Data, _ problem: String) throws -> Value
    {
        let decoder = JSONDecoder()
        decoder.dateDecodingStrategy = .secondsSince1970
        guard (try? JSON.isStrictObject(json)) == true else { throw invalid(problem) }
        do {
            return try decoder.decode(type, from: json)
        } catch let error as DecodingError {
            throw invalid(problem + (field(blamedBy: error).map { ": \($0.stringValue.prefix(64).quoted)" } ?? ""))
        }
    }

    private static func field(blamedBy error: DecodingError) -> (any CodingKey)? {
        switch error {
        case .keyNotFound(let key, let context): context.codingPath.first ?? key
        case .typeMismatch(_, let context), .valueNotFound(_, let context), .dataCorrupted(let context):
            context.codingPath.first
        @unknown default: nil
        }
    }

    private static func invalid(_ problem: String) -> HardwareKeyError {
        HardwareKeyError(.invalidToken, "The token \(problem). Check the verifier's settings, or get a new token.")
    }
}
