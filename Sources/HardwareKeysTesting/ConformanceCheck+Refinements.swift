import FoundationEssentials
import HardwareKeys
import HardwareKeysCrypto
import HardwareKeysEncoding

extension ConformanceCheck {
    static let refinements: [ConformanceCheck] = [
        Self("keeps HMAC keys to their usage") { store in
            guard store is any HMACKeyStore else {
                return try await expectFailure(.unsupported, when: "it has no HMAC keys") {
                    try await HardwareHMACKey(in: store)
                }
            }
            let made = try await HardwareHMACKey(in: store)
            let key = try HardwareHMACKey(dataRepresentation: made.dataRepresentation, in: store)
            try expect(key.usage == .mac && key.origin == .generated, "a restored HMAC key is the same key")
            try await key.checkUsable()
            let code = try await made.authenticationCode(for: message)
            try expect(try await key.isValidAuthenticationCode(code, for: message), "a key's codes stay the same")
            let other = try await HardwareHMACKey(in: store)
            try expect(try await !other.isValidAuthenticationCode(code, for: message), "every HMAC key is new")
            let deriving = try await HardwareHMACKey(in: store, usage: .derivation)
            try expect(
                try await deriving.derivedKey(label: "a") != deriving.derivedKey(label: "b"),
                "labels give keys of their own")
        }
    ]
}
