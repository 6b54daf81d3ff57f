public import FoundationEssentials
public import HardwareKeys
import HardwareKeysCrypto
import HardwareKeysEncoding

extension HardwareKey {
    /// An ES256 JSON Web Token whose `kid` is the key's RFC 7638 thumbprint. Dates become whole seconds since 1970.
    public func jwt(claims: some Encodable) async throws -> String {
        let encoder = JSONEncoder()
        encoder.outputFormatting = [.sortedKeys, .withoutEscapingSlashes]
        encoder.dateEncodingStrategy = .custom { date, encoder in try date.wholeSeconds.encode(to: encoder) }
        return try await jwt(claimsJSON: try encoder.encode(claims))
    }

    /// The same for claims that are a JSON object already. They are signed as they are written; nothing is added.
    public func jwt(claimsJSON: Data) async throws -> String {
        try Limit.check(claimsJSON.count, atMost: Limit.protocolMessage, "The claims")
        guard let claims = String(validating: claimsJSON.normalizedText, as: UTF8.self)?.trimmed.utf8Data,
            try JSON.isStrictObject(claims)
        else {
            throw HardwareKeyError(
                .invalidInput,
                #"The claims are not a JSON object in UTF-8. Write them as {"sub":"name"}, with no trailing comma."#)
        }
        let header = #"{"alg":"ES256","kid":"\#(try publicKey.jwkThumbprint)","typ":"JWT"}"#
        let signed = header.utf8Data.base64URL + "." + claims.base64URL
        return signed + "." + (try await signature(for: signed.utf8Data).rawRepresentation.base64URL)
    }
}
