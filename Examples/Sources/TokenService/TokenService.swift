import HardwareKeysKit

/// Issues and checks access tokens, and keeps a refresh token for each user.
struct TokenService: Sendable {
    struct Claims: Decodable {
        let sub: String
        let roles: [String]
    }

    enum Answer: Equatable {
        case token(String)
        case denied
        case tryLater
    }

    private static let (issuer, audience) = ("https://login.example.com", "api")

    private let key: HardwareKey
    private let refreshTokens: Keychain
    private let verifier: JWTVerifier

    /// Throws if the key is of no use here, so that a service on the wrong machine does not start.
    init(home: Home) async throws {
        key = try await home.keys.key(named: "tokens", creatingWith: .init(usage: .signing))
        try await key.checkUsable()
        refreshTokens = try await home.keychain(service: "refresh-tokens")
        verifier = JWTVerifier(keys: [key.publicKey], issuer: Self.issuer, audience: Self.audience, type: "at+jwt")
    }

    var publicKey: P256PublicKey { key.publicKey }

    /// Returns the user's new refresh token.
    func signIn(_ user: String) async throws -> String {
        let token = UUID().uuidString
        try await refreshTokens.set(token, for: user)
        return token
    }

    func accessToken(for user: String, refreshToken: String) async throws -> Answer {
        do {
            // SecretBytes are compared in constant time.
            guard try await refreshTokens.secretBytes(for: user) == SecretBytes(Data(refreshToken.utf8)) else {
                return .denied
            }
            let claims: JWTFields = [
                "iss": Self.issuer, "aud": Self.audience, "sub": user, "exp": Date() + 300, "roles": ["reader"],
            ]
            return .token(try await key.jwt(claims: claims, header: ["typ": "at+jwt"]))
        } catch HardwareKeyError.Code.hardwareUnavailable, HardwareKeyError.Code.timedOut {
            return .tryLater
        }
    }

    func claims(in accessToken: String) throws -> Claims { try verifier.verify(accessToken, as: Claims.self) }

    /// For a library that wants a signature from a callback which cannot `await`.
    var signingCallback: @Sendable ([UInt8]) throws -> [UInt8] {
        { [key] bytes in Array(try key.synchronous.signature(for: bytes).derRepresentation) }
    }
}
