import HardwareKeys
import HardwareKeysCrypto
import HardwareKeysECIES
import HardwareKeysTesting
import Testing

struct HPKETests {
    @Test(.needsVectors) func hpkeVectorsPass() async throws {
        let suites: [[Int]: HPKECiphersuite] = [
            [1, 1]: .p256SHA256AESGCM128, [1, 2]: .p256SHA256AESGCM256, [1, 3]: .p256SHA256ChaChaPoly,
        ]
        var passed = 0
        for vector in try Vector.load("conformance/hpke_p256.json").vectors.all
        where [0, 2].contains(vector.mode.number) {
            guard let suite = suites[[vector.kdf_id.number, vector.aead_id.number]] else { continue }
            let (first, recipient) = (vector.encryptions.all[0], try vector.skRm.key)
            let sender = vector.mode.number == 2 ? try vector.skSm.softwareKey : nil
            let expected = try HPKEMessage(encapsulatedKey: vector.enc.bytes, ciphertext: first.ct.bytes)
            #expect(
                try await suite.decrypt(
                    expected, using: recipient, from: sender?.publicKey, info: vector.info.bytes,
                    authenticating: first.aad.bytes) == first.pt.bytes)
            let made = try suite.encrypt(
                first.pt.bytes, to: recipient.publicKey, info: vector.info.bytes, extra: first.aad.bytes,
                ephemeral: vector.skEm.softwareKey,
                sender: sender.map { ($0.publicKey, try $0.sharedSecret(with: recipient.publicKey)) })
            #expect(made == expected)
            passed += 1
        }
        #expect(passed == 6)
    }

    @Test func hpkeAuthModeAsksOnceAndAcceptsNoCorruption() async throws {
        let (store, prompter, suite) = (SoftwareKeyStore(), Prompter("1"), HPKECiphersuite.p256SHA256AESGCM256)
        let (sender, made) = (try await HardwareKey(in: store), try await HardwareKey(in: store, .pin, .pin("1")))
        let sealed = try await suite.encrypt(message, to: made.publicKey, from: sender)
        #expect(
            try await suite.decrypt(sealed, using: made.authenticated(by: prompter.context()), from: sender.publicKey)
                == message && prompter.count == 1)
        for other in [nil, made.publicKey] {
            await expectError(.decryptionFailed) { try await suite.decrypt(sealed, using: made, from: other) }
        }
        for bad in (sealed.encapsulatedKey + sealed.ciphertext).corruptions {
            let changed = HPKEMessage(encapsulatedKey: bad.prefix(65), ciphertext: bad.dropFirst(65))
            await expectError(.decryptionFailed) {
                try await suite.decrypt(changed, using: made, from: sender.publicKey)
            }
        }
    }
}
