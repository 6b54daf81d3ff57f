import Foundation
import HardwareKeys
import HardwareKeysECIES
import HardwareKeysTesting
import Testing

struct ECIESTests {
    let store = SoftwareKeyStore()

    @Test func eciesHasAllNamesAndAcceptsNoCorruption() async throws {
        #expect(Set(ECIES.allCases.map(\.name)).count == 18)
        let key = try await HardwareKey(in: store)
        for algorithm in ECIES.allCases {
            for plaintext in [Data(), message] {
                #expect(
                    try await algorithm.decrypt(algorithm.encrypt(plaintext, to: key.publicKey), using: key)
                        == plaintext)
            }
        }
        let algorithm = ECIES.cofactorVariableIVX963SHA256AESGCM
        for bad in try algorithm.encrypt(message, to: key.publicKey).corruptions {
            await expectError(.decryptionFailed) { try await algorithm.decrypt(bad, using: key) }
        }
    }

    @Test(.needsVectors) func appleECIESMessagesDecrypt() async throws {
        let vectors = try Vector.load("ecies/apple_ecies.json").all
        #expect(vectors.count == 11)
        for vector in vectors {
            guard vector.curve.text == "P-256" else {
                await expectError(.unsupported, saying: vector.curve.text) {
                    try P256PublicKey(x963Representation: vector.publicKey.bytes)
                }
                continue
            }
            let algorithm = try #require(ECIES(name: vector.algorithm.text))
            #expect(
                try await algorithm.decrypt(vector.ciphertext.bytes, using: vector.privateKey.key)
                    == vector.plaintext.bytes)
        }
    }
}
