import Foundation
import HardwareKeys
import HardwareKeysEncoding
import HardwareKeysIdentity
import HardwareKeysTesting
import Testing

struct JWTTests {
    @Test func jwtDatesAreWholeSeconds() async throws {
        struct Claims: Encodable {
            let sub = "a\"b"
            let exp = Date(timeIntervalSince1970: 1234.9)
        }
        let key = try await HardwareKey(in: SoftwareKeyStore())
        #expect(
            try await Data(anyBase64: String(key.jwt(claims: Claims()).split(separator: ".")[1]))
                == #"{"exp":1234,"sub":"a\"b"}"#.utf8Data)
        for bad in ["[]", "{\"a\":1,}", "{\"a\":[1,]}", "{\"a\":01}", "{\"a\":\"\\x\"}", "{} {}", ""] {
            await expectError(.invalidInput) { try await key.jwt(claimsJSON: bad.utf8Data) }
        }
    }
}
