import Foundation
import HardwareKeys
import HardwareKeysAttestation
import HardwareKeysCrypto
import HardwareKeysEncoding
import HardwareKeysProvenance
import HardwareKeysTPM2Wire
import Testing

extension CBOR {
    func setting(_ key: CBOR, to value: CBOR) -> CBOR {
        guard case .map(var entries) = self else { return self }
        entries[key] = value
        return .map(entries)
    }

    /// The attestation object with one bit changed in each byte of each signed field, and in a sample of the leaf's.
    func alterations() throws -> [Data] {
        func variants(_ data: Data, step: Int = 1) -> [CBOR] {
            stride(from: 0, to: data.count, by: step).map { .bytes(data.flippingBit($0 * 8 + $0 % 8)) }
        }
        let statement = try #require(self["attStmt"])
        guard case .array(let chain)? = statement["x5c"], case .bytes(let leaf) = chain[0] else {
            throw Failure.malformed("no chain")
        }
        let step = isLongRun ? 1 : 5
        var statements = variants(leaf, step: step * 3).map {
            statement.setting("x5c", to: .array([$0] + chain.dropFirst()))
        }
        for field in ["sig", "certInfo", "pubArea"] as [CBOR] where statement[field] != nil {
            statements += variants(try statement.bytes(field), step: step).map { statement.setting(field, to: $0) }
        }
        return
            (statements.map { setting("attStmt", to: $0) }
            + variants(try bytes("authData"), step: step).map { setting("authData", to: $0) }).map(\.encoded)
    }
}

@Suite(.needsVectors) struct AttestationVectorTests {
    private func expectAlterationsFail(_ attestation: Data, _ hash: Data, _ verifier: AttestationVerifier) throws {
        for altered in try CBOR(parsing: attestation).alterations() {
            #expect(throws: HardwareKeyError.self) { try verifier.verify(attestation: altered, clientDataHash: hash) }
        }
    }

    @Test func realTPMStatementsVerify() async throws {
        let vectors = try Vector.load("webauthn-tpm/attestations.json").vectors.all
        #expect(vectors.count == 6)
        for vector in vectors {
            let (roots, date) = (
                try TrustedRoots(parsing: Vector.file("webauthn-tpm/" + vector.root.text)), try vector.validAt.date
            )
            let (attestation, hash) = (
                try vector.attestationObject.bytes, try vector.clientDataJSON.bytes.clientDataHash
            )
            let verifier = AttestationVerifier(
                appID: vector.rpId.text, roots: roots, policy: AttestationPolicy(allowsSHA1: true)
            ) { date }
            guard vector.realMachine.isTrue else {
                await expectError(.unfitKey, saying: "fixedTPM") {
                    try verifier.verify(attestation: attestation, clientDataHash: hash)
                }
                continue
            }
            let key = try verifier.verify(attestation: attestation, clientDataHash: hash)
            #expect(key.tpmManufacturer == vector.tpmManufacturer.text && key.tpmModel == vector.tpmModel.text)
            #expect((key.publicKey != nil) == (vector.keyType.text == "ECC"))
            try expectAlterationsFail(attestation, hash, verifier)
            await expectError(.weakAlgorithm) {
                try AttestationVerifier(appID: vector.rpId.text, roots: roots) { date }.verify(
                    attestation: attestation, clientDataHash: hash)
            }

            let (scratch, challenge) = (try Scratch(), "challenge")
            let registry = try await SQLRegistry.sqlite(at: scratch["registry"])
            try await registry.add(challenge: challenge, expiring: date + 60)
            let registering = try await outcome {
                try await verifier.register(
                    attestation: attestation, clientData: vector.clientDataJSON.bytes, challenge: challenge,
                    in: registry)
            }
            #expect(registering == (key.publicKey == nil ? .unfitKey : nil))
        }
    }

    @Test func realAppleAttestationsAndAssertionsVerify() async throws {
        let file = try Vector.load("app-attest/app_attest.json")
        let roots = try TrustedRoots(parsing: Vector.file("app-attest/" + file.root.file.text))
        #expect(file.attestations.all.count == 4 && file.assertions.all.count == 2)
        for vector in file.attestations.all {
            let (attestation, hash, date) = (
                try vector.attestationObject.bytes, try vector.clientDataHash.bytes, try vector.validAt.date
            )
            func verify(
                appID: String? = nil, _ policy: AttestationPolicy = .init(allowsDevelopment: true),
                late: TimeInterval = 0
            ) throws -> AttestedKey {
                try AttestationVerifier(appID: appID ?? vector.appId.text, roots: roots, policy: policy) { date + late }
                    .verify(attestation: attestation, clientDataHash: hash)
            }
            let key = try verify()
            #expect(try key.publicKey?.keyID == vector.keyId.bytes.base64EncodedString() && key.receipt != nil)
            #expect(key.bundleVersion == nil && key.validationCategory == nil)
            #expect(key.isDevelopment == (vector.environment.text == "development"))
            #expect(try await outcome { try verify(.init()) } == (key.isDevelopment ? .developmentEnvironment : nil))
            await expectError(.wrongAppID) { try verify(appID: "other") }
            await expectError(.expiredCertificate) { try verify(late: 1e8) }
            await expectError(.wrongAccessControl) {
                try verify(.init(accessControl: .init(bootAuthority: key.publicKey), allowsDevelopment: true))
            }
            try expectAlterationsFail(
                attestation, hash,
                AttestationVerifier(appID: vector.appId.text, roots: roots, policy: .init(allowsDevelopment: true)) {
                    date
                })
        }
        for vector in file.assertions.all {
            let (verifier, key) = (
                AttestationVerifier(appID: vector.appId.text, roots: roots),
                try P256PublicKey(x963Representation: vector.publicKey.bytes)
            )
            let (assertion, hash) = (try vector.assertion.bytes, try vector.clientData.bytes.clientDataHash)
            let counter = try verifier.verify(assertion: assertion, clientDataHash: hash, from: key, previousCounter: 0)
                .counter
            #expect(counter == vector.counter.number)
            await expectError(.replayedAssertion) {
                try verifier.verify(assertion: assertion, clientDataHash: hash, from: key, previousCounter: counter)
            }
            for bad in assertion.corruptions {
                await expectError(.malformedAttestation, .invalidSignature) {
                    try verifier.verify(assertion: bad, clientDataHash: hash, from: key, previousCounter: 0)
                }
            }
        }
    }

    @Test func applesSampleWithExtensionsVerifies() throws {
        let file = try Vector.load("app-attest/app_attest_extensions.json")
        let vector = try #require(file.attestations.all.first)
        let (attestation, hash, date) = (
            try vector.attestationObject.bytes, try vector.clientDataHash.bytes, try vector.validAt.date
        )
        let roots = try TrustedRoots(parsing: Vector.file("app-attest/" + file.root.file.text))
        let verifier = AttestationVerifier(appID: vector.appId.text, roots: roots) { date }
        let key = try verifier.verify(attestation: attestation, clientDataHash: hash)
        #expect(try key.publicKey?.x963Representation == vector.publicKey.bytes)
        #expect(key.bundleVersion == "1" && key.validationCategory == 1)
        try expectAlterationsFail(attestation, hash, verifier)
    }

    @Test func realEndorsementCertificatesAreAcceptedAsStored() async throws {
        let (scratch, leaves) = (try Scratch(), try Vector.load("ek/index.json").leaves.all)
        #expect(leaves.count == 10)
        let folder = try #require(Vector.folder).appending(path: "ek")
        #expect(try TrustedRoots(contentsOf: folder).skippedCount >= 2)
        for leaf in leaves {
            let chain = try leaf.chain.all.map { try Vector.file("ek/" + $0.text) }
            let authority = try AttestationAuthority.create(
                at: scratch[leaf.file.text], trusting: TrustedRoots(parsing: #require(chain.last)))
            let stored = try Vector.file("ek/" + leaf.file.text)
            let intermediates = try chain.dropLast().flatMap(Certificate.encodings(in:)).reduce(Data()) {
                $0 + $1 + [0xff, 0xff]
            }
            let endorsement = Endorsement(
                publicArea: try Self.publicArea(certifiedBy: stored), certificate: stored, intermediates: intermediates,
                manufacturer: 0)
            var attestationKey = PublicArea.attestationKey
            attestationKey.key = PublicArea.verificationKey(point: try SoftwareKey().publicKey.x963Representation).key
            let request = try EnrollmentRequest(endorsement: endorsement, attestationKey: attestationKey.encoded)
                .encoded()
            if leaf.file.text.contains("tpm12") {
                await expectError(.unfitCertificate, saying: "TPM 1.2") {
                    try authority.issue(request, at: leaf.validAt.date)
                }
            } else {
                #expect(throws: Never.self, "\(leaf.file.text)") { try authority.issue(request, at: leaf.validAt.date) }
            }
        }
    }

    private static func publicArea(certifiedBy stored: Data) throws -> Data {
        let fields = try DER(parsing: #require(try Certificate.encodings(in: stored).first)).children()[0].children()
        let bits = try fields[6].children()[1].contents.dropFirst()
        var area = PublicArea.standardParent
        area.key =
            bits.first == 4
            ? PublicArea.verificationKey(point: bits).key
            : .rsa(bits: 2048, exponent: 0, modulus: try DER(parsing: bits).children()[0].contents.leftPadded(to: 256))
        return try area.encoded
    }
}
