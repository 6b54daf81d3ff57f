import Foundation
import HardwareKeys
import HardwareKeysAge
import HardwareKeysECIES
import HardwareKeysEncoding
import HardwareKeysIdentity
import HardwareKeysSystem
import HardwareKeysTPM2
import HardwareKeysTPM2Wire
import HardwareKeysTesting
import Testing

struct IntegrationTests {
    @Test(.needsVectors) func hpkeVectorsPass() async throws {
        let suites: [[Int]: HPKECiphersuite] = [
            [1, 1]: .p256SHA256AESGCM128, [1, 2]: .p256SHA256AESGCM256, [1, 3]: .p256SHA256ChaChaPoly,
            [3, 1]: .p256SHA512AESGCM128, [3, 2]: .p256SHA512AESGCM256, [3, 3]: .p256SHA512ChaChaPoly,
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
        #expect(passed == 12)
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

    @Test(.needsVectors) func foreignKeyFilesAreRefusedByWhatTheyAre() async throws {
        try await TestTPM.with { tpm in
            let vectors = try Vector.load("tss2/index.json").all
            #expect(vectors.count == 16)
            for vector in vectors {
                let contents = try Vector.file("tss2/" + vector.file.text)
                let file = try TSS2KeyFile(parsing: contents)
                #expect(
                    try file.parent.hexLiteral == vector.parent.text && file.publicArea.sized == vector.pubkey.bytes)
                #expect(file.hasEmptyAuth == ["01", "ff"].contains(vector.emptyAuthByte.text))
                let reason =
                    ["RSA": "RSA", "KEYEDHASH": "HMAC", "SYMCIPHER": "symmetric"][vector.keyType.text]
                    ?? (file.hasPolicy ? "exportable" : "another TPM")
                await expectError(.unsupported, .foreignKey, saying: reason) {
                    try await tpm.store.adoptKey(from: contents)
                }
            }
            #expect(try tpm.failedTries == 0)
        }
    }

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

    @Test func theAgePluginIgnoresGreaseAndRejectsMalformedStanzas() async throws {
        let scratch = try Scratch()
        let keys = KeyDirectory(at: scratch.url, store: SoftwareKeyStore())
        let identity =
            "-> add-identity \(AgeIdentity.encode(try await keys.createKey(named: "k").publicKey))\n\n-> grease 1\nAAAA\n"
        func converse(_ input: String, _ run: (AgePlugin) async throws -> Void) async throws -> [Substring] {
            let pending = Locked((identity + input + "-> done\n\n-> ok\n\n").utf8Data)
            let output = Locked(Data())
            let channel = AgeChannel(
                read: { pending.withLock { Data($0.popFirst().map { [$0] } ?? []) } },
                write: { data in output.withLock { $0 += data } })
            try await run(AgePlugin(channel: channel))
            return output.withLock { $0.pastedText }.split(separator: "\n")
        }
        func unwrap(_ input: String) async throws -> [Substring] {
            try await converse(input) { try await $0.unwrap(with: { keys }, thenRun: {}) }
        }

        let fileKey = Data(repeating: 1, count: 16).unpaddedBase64
        let wrapped = try await converse("-> wrap-file-key\n\(fileKey)\n") { try await $0.wrap() }
        let (stanza, foreign) = ("\(wrapped[0])\n\(wrapped[1])\n", "-> recipient-stanza 0 X25519 abc\n\n")
        #expect(try await unwrap(foreign + stanza) == ["-> file-key 0", "\(fileKey)", "-> done"])
        #expect(try await unwrap(foreign) == ["-> done"])
        #expect(try await unwrap("\(wrapped[0])\n\(Data(count: 32).unpaddedBase64)\n") == ["-> done"])
        for malformed in [
            "\(wrapped[0]) extra\n\(wrapped[1])\n", "\(wrapped[0])=\n\(wrapped[1])\n", "\(wrapped[0])\nAAAA\n",
        ] {
            #expect(try await unwrap(foreign + malformed + stanza).first == "-> error stanza 0 1")
        }
    }
}
