import Foundation
import HardwareKeysKit

/// One JSON object, with the key, its certificate, and tokens of each kind.
func printTokens(signedBy key: HardwareKey) async throws {
    let certificate = try await key.selfSignedCertificate(subject: DistinguishedName(["CN": "signer"]))
    let (user, expiry) = ("ünï\"code", Date(timeIntervalSince1970: 4_000_000_000.7))
    let mixed: JWTFields = [
        "sub": user, "exp": expiry, "admin": true, "level": 3, "share": 0.5, "roles": ["a", "b"],
        "cnf": ["jwk": key.publicKey], "nested": ["n": 1, "text": "x"] as JWTFields,
    ]
    let account = try await key.jws(
        payload: Data("{}".utf8), header: ["jwk": key.publicKey, "nonce": "n", "url": "https://a/b"])
    let fetch = try await key.jws(
        payload: Data(), header: ["kid": "https://a/account", "nonce": "n", "url": "https://a/c"])
    let results: JWTFields = [
        "certificate": certificate, "mixed": try await key.jwt(claims: mixed),
        "dpop": try await key.jwt(
            claims: ["htm": "GET", "iat": 1], header: ["typ": "dpop+jwt", "jwk": key.publicKey]),
        "chain": try await key.jwt(claims: ["sub": user], header: ["x5c": certificate]), "acme": [account, fetch],
    ]
    print(String(decoding: try JSONEncoder().encode(results), as: UTF8.self))
}

/// Reads a public key and then tokens, one a line, and prints each one's subject or why it is rejected.
func verifyTokensFromInput() throws {
    struct Claims: Decodable {
        let sub: String
        let exp: Date
    }
    let verifier = JWTVerifier(keys: [try P256PublicKey(parsing: readLine() ?? "")], issuer: "us", audience: "api") {
        Date(timeIntervalSince1970: 1000)
    }
    while let token = readLine() {
        do {
            let claims = try verifier.verify(token, as: Claims.self)
            print(claims.sub, Int(claims.exp.timeIntervalSince1970))
        } catch let error as HardwareKeyError {
            print(error.code)
        }
    }
}
