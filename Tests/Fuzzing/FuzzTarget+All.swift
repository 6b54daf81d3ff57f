import FoundationEssentials
import HardwareKeys
import HardwareKeysAge
import HardwareKeysAttestation
import HardwareKeysCrypto
import HardwareKeysEncoding
import HardwareKeysHome
import HardwareKeysIdentity
import HardwareKeysPKCS11
import HardwareKeysProvenance
import HardwareKeysSSH
import HardwareKeysSealedStorage
import HardwareKeysService
import HardwareKeysSystem
import HardwareKeysTPM2
import HardwareKeysTPM2Wire
import HardwareKeysTesting

extension FuzzTarget {
    package static let all = [
        keyFile, vaultRecord, sealedStream, der, cbor, tpm, bech32, ssh, age, text, backup, offer, service, delivery,
        eventLog, quote, signingKey, fleet, localRequest, busPath,
    ]

    private static let store = SoftwareKeyStore()
    /// An array, because the leak check would take a `Data` that a task made for lost.
    private static let record = Result {
        let storage = MemoryVaultStorage()
        _ = try waitOffPool { try await Vault.create(in: store, storage: storage) }
        return Array(storage.load() ?? Data())
    }
    private static let publicKey = Result {
        try TPM2KeyStore().attributes(ofWrappedKey: fixture("home/keys/plain.key")).publicKey
    }
    private static let verifier = Result {
        AttestationVerifier(appID: "example.com", roots: try TrustedRoots(parsing: fixture("authority/root.pem")))
    }
    private static let authority = Result {
        // A copy, since an authority notes whom it has enrolled.
        let copy = URL.temporaryDirectory.appending(path: "hwkey-fuzz-authority-\(ProcessInfo.processInfo.userName)")
        for name in ["version", "root.pem", "root.key", "ek-roots/roots.pem"] {
            _ = try FileSystem.create(copy.appending(path: name).filePath, with: try fixture("authority/" + name))
        }
        return try AttestationAuthority(at: copy)
    }
    private static let noKeys = KeyDirectory(at: URL(filePath: "/nonexistent"), store: store)

    private static let keyFile = FuzzTarget(
        "key-file",
        seeds: {
            try ["plain", "with-all", "adopted"].map { try fixture("home/keys/\($0).key") }
                + PEM.blocks(in: fixture("plain.tss.pem").pastedText).map(\.contents)
                + [store.wrap(SoftwareKey())]
        },
        {
            try require(
                try WrappedKey(parsing: WrappedKey(parsing: framed($0)).encoded).publicArea.point != nil,
                "a key that parses can be stored again")
        },
        { _ = try store.attributes(ofWrappedKey: framed($0)) },
        {
            try require(
                try TSS2KeyFile(parsing: TSS2KeyFile(parsing: $0).pem.utf8Data).parent
                    == TSS2KeyFile(parsing: $0).parent, "TSS2 files round-trip")
        })

    private static let vaultRecord = FuzzTarget(
        "vault-record", seeds: { try [fixture("home/vault"), fixture("recovery-code")] },
        { input in
            let record = try framed(input)
            _ = try VaultRecord(parsing: record)
            let code = try RecoveryCode(parsing: fixture("recovery-code").pastedText)
            _ = try waitOffPool {
                try await Vault.recover(
                    with: code, in: store, storage: MemoryVaultStorage(record: record), dropping: .all)
            }
            try require(try record == fixture("home/vault"), "only the true record recovers")
        },
        {
            try require(
                try RecoveryCode(parsing: RecoveryCode(parsing: $0.pastedText).text)
                    == RecoveryCode(parsing: $0.pastedText), "codes round-trip")
        })

    private static let sealedStream = FuzzTarget(
        "sealed-stream",
        seeds: {
            try waitOffPool { [try await vault().seal(Data(count: 40)), try await vault().seal(Data(count: 66000))] }
        },
        { input in
            let plain = try waitOffPool { try await vault().unseal(input) }
            try require([40, 66000].contains(plain.count) && !plain.contains { $0 != 0 }, "only what was sealed opens")
        },
        { input in
            let rest = Locked(input)
            try waitOffPool {
                try await vault().unseal { buffer in
                    rest.withLock { rest in
                        defer { rest = rest.dropFirst(min(buffer.count, 30000)) }
                        buffer.copyBytes(from: rest.prefix(min(buffer.count, 30000)))
                        return min(rest.count, buffer.count, 30000)
                    }
                } to: {
                    try require(!$0.contains { $0 != 0 }, "only authentic bytes are written")
                }
            }
        })

    private static let der = FuzzTarget(
        "der",
        seeds: {
            try [
                publicKey.get().derRepresentation, SoftwareKey().signature(for: Data()).derRepresentation,
                EnrollmentRequest(parsing: fixture("request.bin")).endorsement.certificate,
            ]
        },
        { try require(try DER(parsing: $0).encoded == $0, "DER has one encoding") },
        {
            try require(
                try P256Signature(derRepresentation: $0).derRepresentation == $0, "a signature has one encoding")
        },
        { _ = try P256PublicKey(derRepresentation: $0) },
        { input in
            guard let certificate = try Certificate.first(in: input) else {
                throw Failure.malformed("")
            }
            _ = (
                try TPMIdentity(in: certificate), try certificate.hasExtendedKeyUsage(TPMIdentity.endorsementKeyPurpose)
            )
        })

    private static let cbor = FuzzTarget(
        "cbor",
        seeds: {
            try [
                fixture("attestation.bin"), fixture("assertion.bin"),
                CBOR(parsing: fixture("attestation.bin")).bytes("authData"),
            ]
        },
        { try require(try CBOR(parsing: CBOR(parsing: $0).encoded) == CBOR(parsing: $0), "CBOR round-trips") },
        { _ = try AuthenticatorData(parsing: $0, isAttestation: true, mayBeApples: true) },
        { input in
            let key = try verifier.get().verify(
                attestation: input, clientDataHash: fixture("client-data").clientDataHash)
            try require(
                try key.publicKey?.x963Representation
                    == WrappedKey(parsing: fixture("home/keys/sign-only.key")).publicArea.point,
                "only the true key is attested")
        },
        { input in
            let key = try TPM2KeyStore().attributes(ofWrappedKey: fixture("home/keys/sign-only.key")).publicKey
            let counter = try verifier.get().verify(
                assertion: input, clientDataHash: fixture("assertion-data").clientDataHash, from: key,
                previousCounter: 0
            ).counter
            try require(counter == 1, "no counter is forged")
        })

    private static let tpm = FuzzTarget(
        "tpm-structures",
        seeds: {
            let statement = try CBOR(parsing: fixture("attestation.bin"))["attStmt"] ?? 0
            return try [
                statement.bytes("certInfo"), EnrollmentRequest(parsing: fixture("request.bin")).endorsement.publicArea,
                fixture("request.bin"),
                fixture("response.bin"), PCRSelection.encode([7]),
            ]
        },
        { _ = try CertifyInfo(parsing: $0) },
        {
            _ = try Credential(
                secret: SecretBuffer(Data(count: 32)), forKeyNamed: PublicArea(parsing: $0).name,
                endorsementKey: PublicArea(parsing: $0))
        },
        { _ = try ByteReader.parse($0, PCRSelection.decode) },
        { _ = try authority.get().issue(framed($0)) },
        { _ = try EnrollmentResponse(parsing: framed($0)) })

    private static let bech32 = FuzzTarget(
        "bech32", seeds: { try [publicKey.get().ageRecipient.utf8Data, AgeIdentity.encode(publicKey.get()).utf8Data] },
        { try require(Bech32.decode(Bech32.encode($0, prefix: "a1b"))?.data == $0, "Bech32 round-trips") },
        { _ = try AgeIdentity.decode(String(decoding: $0, as: UTF8.self)) },
        { _ = try AgeIdentity.decode(Bech32.encode($0, prefix: "age-plugin-hwkey-")) })

    /// Well formed, but for its signature.
    private static func sshCertificate() throws -> Data {
        func strings(_ fields: Data...) throws -> Data { try Data(fields.flatMap { try $0.prefixed(by: UInt32.self) }) }
        let (key, type, none) = (try publicKey.get(), KeyShape.curve(.p256).sshKeyType, Data())
        let signature = try strings(type.utf8Data, strings(Data([1]), Data([1])))
        let start = try strings("\(type)-cert-v01@openssh.com".utf8Data, none, none, key.x963Representation)
        let terms = try Data(count: 11) + [1] + strings(none, strings("me".utf8Data)) + Data(count: 16)
        return try start + terms + strings(none, none, none, AnyPublicKey(key).sshBlob, signature)
    }

    private static let ssh = FuzzTarget(
        "ssh",
        seeds: {
            try [
                Data([11]), [13] + AnyPublicKey(publicKey.get()).sshBlob.prefixed(by: UInt32.self) + Data(count: 8),
                AnyPublicKey(publicKey.get()).sshBlob, sshCertificate(),
            ]
        },
        { _ = try AgentMessage(parsing: $0) },
        { _ = try AnyPublicKey(sshBlob: $0) },
        { try SSHCertificate(blob: $0).checkSignature() },
        { input in
            let agent = SSHAgent(
                keys: noKeys, addedNames: { [] }, refusing: [], findObstacles: { _ in [] }, log: { _ in })
            let answer = try waitOffPool { await AgentConnection(to: agent, from: nil).respond(to: input) }
            try require([5, 6, 12].contains(answer.first), "no key, no signature")
        })

    private static let age = FuzzTarget(
        "age",
        seeds: {
            let stanza = try fixture("message.age").split(separator: 10)[1...2].map {
                String(decoding: $0, as: UTF8.self)
            }.joined(separator: "\n")
            let commands =
                "-> add-identity \(AgeIdentity.encode(try publicKey.get()))\n\n-> wrap-file-key\nAAAA\n-> recipient-stanza 0\(stanza.dropFirst(2))\n"
            return [(commands + "-> done\n\n-> ok\n\n").utf8Data]
        },
        { input in try waitOffPool { try await plugin(reading: input).wrap() } },
        { input in try waitOffPool { try await plugin(reading: input).unwrap(with: { noKeys }, thenRun: {}) } })

    private static let text = FuzzTarget(
        "text",
        seeds: {
            let key = try publicKey.get()
            let approval = try BootApproval(
                of: BootState(registers: [7: Data(count: 32)]), byPrivateKeyPEM: SoftwareKey().pemRepresentation)
            return try [
                key.pemRepresentation, key.jwkRepresentation, key.openSSHRepresentation, key.x963Representation.hex,
                "/CN=a\\/b+c/O =c", "IP:::1", "DNS.1:a,[::1]:80, URI:a://b,c", "\(Array(key.x963Representation))",
                "{\"a\":[{\"signature\":\"vault:v1:\(key.rawRepresentation.base64URL)\"}]}",
                "eyJhbGciOiJFUzI1NiJ9.e30.\(key.rawRepresentation.base64URL)", #"CN=a\,b\C3\BC, O="c,d""#,
                "x: \(key.x.hex) y: \(key.y.hex)", "export A='b\\'c' # d\r\n'e f' = \"g\\n\nh\"\nI=j",
                #"{"a": "b\u00e9", "c": 1.5}"#,
            ].map(\.utf8Data) + [
                fixture("authority/root.pem"), approval.dataRepresentation,
                "ECS1 ".utf8Data + Data(count: 3) + key.rawRepresentation,
                CBOR.map([1: 2, -1: 1, -2: .bytes(key.x), -3: .bytes(key.y)]).encoded,
                PublicArea.verificationKey(point: key.x963Representation).encoded.sized,
                Data([0, 0x18, 0, 0x0b]) + key.x.sized + key.y.sized,
            ]
        },
        { _ = try P256PublicKey(parsing: $0) },
        { _ = try P256Signature(parsing: $0) },
        { _ = try BootApproval(dataRepresentation: $0) },
        { _ = try DistinguishedName(parsing: $0.pastedText) },
        { _ = try AlternativeName.list(parsing: $0.pastedText) },
        { _ = try JSON.isStrictObject($0) },
        { _ = try SecretsFile(parsing: $0) },
        { _ = try JWTVerifier(keys: [publicKey.get()]).verify($0.pastedText, as: [String: Int].self) },
        { try require(!$0.pastedText.escaped.utf8.contains { $0 < 0x20 }, "escaped text has no control character") })

    private static let backup = FuzzTarget(
        "backup",
        seeds: {
            let files = try ["keys/plain.key", "vault"].flatMap {
                try $0.utf8Data.prefixed(by: UInt16.self) + fixture("home/" + $0).prefixed(by: UInt32.self)
            }
            return [try framed("HWKB".utf8Data + [1] + files + Data(count: 32))]
        },
        { input in
            let archive = try BackupArchive(parsing: .memory(framed(input)))
            for path in archive.files.keys {
                let steps = path.split(separator: "/", omittingEmptySubsequences: false)
                try require(steps.allSatisfy { !$0.isEmpty && !$0.hasPrefix(".") }, "no path leaves the home")
            }
            try require(
                BackupArchive(parsing: .memory(archive.encoded())).files == archive.files, "a backup round-trips")
        })

    private static let offer = FuzzTarget(
        "pkcs11-offer",
        seeds: {
            let certificate = try PEM.blocks(in: fixture("authority/root.pem").pastedText)[0].contents
            let body =
                try publicKey.get().x963Representation.prefixed(by: UInt16.self) + [0, 0]
                + certificate.prefixed(by: UInt32.self)
            return try [framed("HWKO".utf8Data + [2] + body + Data(count: 32)), fixture("authority/root.pem")]
        },
        {
            try require(
                try Offer(parsing: framed($0)).encoded() == framed($0) || $0.dropFirst(4).first == 1,
                "an offer has one encoding")
        },
        { input in
            let root = try AnyPublicKey(parsing: fixture("authority/root.pem"))
            for certificate in try CertificateChain.read(input, for: root, called: "key") {
                _ = try certificate.validity
            }
        })

    private static let service = FuzzTarget(
        "service",
        seeds: {
            let key = try framed(
                "HWKC".utf8Data + [1, 2, 1, 65, 1] + publicKey.get().x963Representation + [3, 0, 0, 0, 0, 0, 1, 9]
                    + Data(count: 32))
            let use = KeyUse(key: key, pin: try PIN("1234"), approvalSeconds: 9, bootApprovals: [Data([1])])
            let requests = [
                ServiceRequest(.createKey, Fields(KeyOptions().encoded, Data())),
                ServiceRequest(.sign, Fields(Data(count: 32)), use: use),
                ServiceRequest(.bootState, Fields(Data([7]))), ServiceRequest(.endorsement, Fields(Data(), Data([1]))),
                ServiceRequest(.attest, Fields(key, key), use: use),
            ]
            return try requests.map { try $0.encoded() } + [
                key, ServiceReply.failed(HardwareKeyError(.wrongPIN, "No.")).encoded(),
            ]
        },
        {
            let canonical = try ServiceRequest(parsing: $0).encoded()
            try require(try ServiceRequest(parsing: canonical).encoded() == canonical, "requests round-trip")
        },
        {
            guard case .failed(let error) = try ServiceReply(parsing: $0) else { return }
            try require(!error.message.contains("\u{1b}"), "a server cannot write to the client's terminal")
        },
        {
            // Its version is written as low as it can be.
            let body = try SealedKey(parsing: framed($0)).encoded().dropFirst(5).dropLast(32)
            try require(body == $0.dropFirst(5).dropLast(32), "a sealed key's body has one encoding")
        })

    private static let delivery = FuzzTarget(
        "delivery",
        seeds: {
            let (key, address) = (try SoftwareKey(), try waitOffPool { try await DeliveryAddress(of: store) })
            let texts = try [
                address.wrap(ExistingKey(key)), address.wrap(ExistingKey(hmacKey: Data([1]))),
                address.pemRepresentation.utf8Data, key.pemRepresentation.utf8Data,
            ]
            let jwk = #"{"kty":"EC","crv":"P-256","d":"AQ"}"#.utf8Data
            return try texts + texts.map { try PEM.blocks(in: $0.pastedText)[0].contents } + [jwk]
        },
        {
            let key = try store.acceptParcel(framed($0), for: Data())
            try require(try store.attributes(ofWrappedKey: key).origin == .imported, "a delivered key says so")
        },
        { _ = try DeliveryAddress(parsing: framed($0), certifiedBy: TrustedRoots()) },
        { _ = try DeliveryAddress(trusting: $0) }, { _ = try Parcel(parsing: $0) },
        { input in _ = try waitOffPool { try await ExistingKey(parsingPrivateKey: input) } })

    private static func vault() async throws -> Vault {
        try await Vault.open(in: store, storage: MemoryVaultStorage(record: Data(record.get())))
    }

    private static func plugin(reading input: Data) -> AgePlugin {
        let rest = Locked<Data?>(input)
        return AgePlugin(channel: AgeChannel(read: { rest.withLock { $0.take() } ?? Data() }, write: { _ in }))
    }
}
