import Foundation
import HardwareKeys
import HardwareKeysAttestation
import HardwareKeysEncoding
import HardwareKeysProvenance
import HardwareKeysSystem
import HardwareKeysTPM2
import HardwareKeysTPM2Wire
import HardwareKeysTesting
import Testing

/// A host on a test TPM, and an authority that trusts that TPM.
struct Fleet {
    let host: AttestationService
    var authority: AttestationAuthority
    let hash = Data(repeating: 7, count: 32)
    private let authorityFolder: String

    init(_ tpm: TestTPM, authentication: AuthenticationContext = .nonInteractive) async throws {
        host = AttestationService(at: tpm.scratch["host"], store: tpm.store, authentication: authentication)
        authorityFolder = tpm.scratch["authority"].filePath
        let roots = tpm.hasCertificates ? try TrustedRoots(contentsOf: tpm.scratch["ek-roots.pem"]) : nil
        authority = try AttestationAuthority.create(at: tpm.scratch["authority"], trusting: roots ?? TrustedRoots())
        if roots == nil { try authority.allow(endorsementKeys: await host.endorsementPublicKey().utf8Data) }
    }

    func enroll(_ key: AttestationService.EndorsementKey = .automatic) async throws {
        try FileSystem.remove(authorityFolder + "/ek-kind")  // Each enrollment may choose its kind.
        try await host.finishEnrollment(authority.issue(host.enrollmentRequest(endorsementKey: key)))
    }

    func verifier(_ access: AccessControl = .unrestricted, appID: String = "app") throws -> AttestationVerifier {
        AttestationVerifier(
            appID: appID, roots: try TrustedRoots(parsing: authority.rootCertificate.utf8Data),
            policy: AttestationPolicy(accessControl: access))
    }
}

struct AttestationTests {
    @Test func threeCallsAfterEnrollingWithEachEndorsementKey() async throws {
        try await TestTPM.with(certificates: true) { tpm in
            let fleet = try await Fleet(tpm)
            let (host, keyID) = (fleet.host, try await fleet.host.generateKey())
            #expect(await host.isSupported)
            #expect(try await !host.isEnrolled)
            await expectError(.notFound, saying: "not enrolled") {
                try await host.attestKey(keyID, appID: "app", clientDataHash: fleet.hash)
            }
            await expectError(.untrustedCertificate, saying: "allow-list") { try await fleet.enroll(.p256) }
            var counter: UInt32 = 0
            for isPersistent in [true, false] {
                if !isPersistent {
                    try await tpm.tools("tpm2_evictcontrol -Q -c 0x81010001; tpm2_evictcontrol -Q -c 0x81010016")
                }
                for endorsementKey in [.rsa2048, .p384] as [AttestationService.EndorsementKey] {
                    try await fleet.enroll(endorsementKey)
                    let key = try await fleet.verifier().verify(
                        attestation: host.attestKey(keyID, appID: "app", clientDataHash: fleet.hash),
                        clientDataHash: fleet.hash)
                    #expect(
                        try key.publicKey?.keyID == keyID && key.tpmManufacturer == "id:49424D00"
                            && key.tpmModel == "swtpm")
                    let assertion = try await host.generateAssertion(keyID, appID: "app", clientDataHash: fleet.hash)
                    counter = try fleet.verifier().verify(
                        assertion: assertion, clientDataHash: fleet.hash, from: #require(key.publicKey),
                        previousCounter: counter
                    ).counter
                }
            }
            #expect(counter == 4 && !tpm.tap.commands.contains("0x137") && !tpm.tap.commands.contains("0x134"))
            #expect(try await host.deleteKey(keyID))
        }
    }

    @Test func eachRejectionOfAnAttestationHasItsReason() async throws {
        try await TestTPM.with { tpm in
            let fleet = try await Fleet(tpm)
            try await fleet.enroll()
            let (verifier, hash) = (try fleet.verifier(), fleet.hash)
            let attestation = try await fleet.host.attestKey(
                fleet.host.generateKey(), appID: "app", clientDataHash: hash)
            let other = try await CBOR(
                parsing: fleet.host.attestKey(fleet.host.generateKey(), appID: "app", clientDataHash: hash))
            let (object, roots) = (
                try CBOR(parsing: attestation), try TrustedRoots(parsing: fleet.authority.rootCertificate.utf8Data)
            )
            func swapping(_ field: CBOR) throws -> Data {
                object.setting(
                    "attStmt",
                    to: try #require(object["attStmt"]).setting(field, to: #require(other["attStmt"]?[field]))
                ).encoded
            }
            #expect(try verifier.verify(attestation: attestation, clientDataHash: hash).tpmModel == "allow-listed")
            await expectError(.wrongAppID) {
                try fleet.verifier(appID: "other").verify(attestation: attestation, clientDataHash: hash)
            }
            await expectError(.wrongClientData) {
                try verifier.verify(attestation: attestation, clientDataHash: Data(count: 32))
            }
            await expectError(.invalidSignature) {
                try verifier.verify(attestation: swapping("sig"), clientDataHash: hash)
            }
            await expectError(.keyMismatch) {
                try verifier.verify(attestation: swapping("pubArea"), clientDataHash: hash)
            }
            await expectError(.unfitCertificate) {
                try verifier.verify(
                    attestation: object.setting("fmt", to: "apple-appattest").encoded, clientDataHash: hash)
            }
            await expectError(.malformedAttestation) {
                try verifier.verify(attestation: attestation + [0], clientDataHash: hash)
            }
            await expectError(.limitExceeded) {
                try verifier.verify(attestation: Data(count: 300_000), clientDataHash: hash)
            }
            await expectError(.expiredCertificate) {
                try AttestationVerifier(appID: "app", roots: roots) { .distantFuture }.verify(
                    attestation: attestation, clientDataHash: hash)
            }
            let stranger = try AttestationAuthority.create(at: tpm.scratch["stranger"], trusting: TrustedRoots())
                .rootCertificate
            await expectError(.untrustedCertificate) {
                try AttestationVerifier(appID: "app", roots: TrustedRoots(parsing: stranger.utf8Data)).verify(
                    attestation: attestation, clientDataHash: hash)
            }
            for altered in try object.alterations() {
                #expect(throws: HardwareKeyError.self) {
                    try verifier.verify(attestation: altered, clientDataHash: hash)
                }
            }
        }
    }

    @Test func keysWithAccessControlAreAttestedAndTheirPolicyCanBeDemanded() async throws {
        try await TestTPM.with { tpm in
            let signer = try SoftwareKey()
            let fleet = try await Fleet(tpm, authentication: .approving(as: signer))
            try await fleet.enroll()
            let otherState = try BootState(registers: [7: Data(repeating: 1, count: 32)])
            for conditions in [
                [], .pin, .bootState, [.pin, .bootState], .bootAuthority,
                [.pin, .bootState, .bootAuthority, .approver],
            ] as [AccessConditions] {
                var access = try await tpm.access(conditions, signer: signer)
                let attestation = try await fleet.host.attestKey(
                    fleet.host.generateKey(accessControl: access), appID: "app", clientDataHash: fleet.hash)
                func verdict(_ demanded: AccessControl) async throws -> HardwareKeyError.Code? {
                    try await outcome {
                        try fleet.verifier(demanded).verify(attestation: attestation, clientDataHash: fleet.hash)
                    }
                }
                #expect(try await verdict(access) == (conditions == .pin ? .wrongAccessControl : nil))
                access.requiresPIN.toggle()
                #expect(try await verdict(access) == (conditions.contains(.pin) ? nil : .wrongAccessControl))
                #expect(try await verdict(AccessControl(bootState: otherState)) == .wrongAccessControl)
                #expect(try await verdict(AccessControl(bootAuthority: SoftwareKey().publicKey)) == .wrongAccessControl)
            }
            #expect(try tpm.failedTries == 0)
        }
    }

    @Test func anUnrelatedRegisterMayChangeMidAttestation() async throws {
        try await TestTPM.with { tpm in
            let signer = try SoftwareKey()
            let fleet = try await Fleet(tpm, authentication: .approving(as: signer))
            try await fleet.enroll()
            let keyID = try await fleet.host.generateKey(
                accessControl: tpm.access([.bootState, .approver], signer: signer))
            tpm.tap.reset { _, name in
                if name == "Certify", tpm.tap.commands.count(where: { $0 == name }) == 1 { try tpm.extend(10) }
                return nil
            }
            _ = try await fleet.verifier().verify(
                attestation: fleet.host.attestKey(keyID, appID: "app", clientDataHash: fleet.hash),
                clientDataHash: fleet.hash)
            #expect(tpm.tap.commands.contains("PolicyRestart"))
        }
    }

    @Test func forgedEnrollmentsFail() async throws {
        try await TestTPM.with(certificates: true) { genuine in
            try await TestTPM.with { impostor in
                let (fleet, thief) = (try await Fleet(genuine), try await Fleet(impostor).host)
                let (honest, own) = (
                    try await EnrollmentRequest(parsing: fleet.host.enrollmentRequest()),
                    try await EnrollmentRequest(parsing: thief.enrollmentRequest())
                )

                var borrowedCertificate = own
                borrowedCertificate.endorsement.certificate = honest.endorsement.certificate
                await expectError(.keyMismatch) { try fleet.authority.issue(borrowedCertificate.encoded()) }

                // The authority cannot tell this one from an honest request, but neither TPM can open its answer.
                var borrowedIdentity = own
                borrowedIdentity.endorsement = honest.endorsement
                let response = try fleet.authority.issue(borrowedIdentity.encoded())
                #expect(
                    await expectError(.decryptionFailed) { try await thief.finishEnrollment(response) }?.backendStatus
                        != nil)
                await expectError(.keyMismatch) { try await fleet.host.finishEnrollment(response) }
                #expect(try await !thief.isEnrolled)

                for attribute in [.restricted, .fixedTPM, .fixedParent, .sensitiveDataOrigin] as [ObjectAttributes] {
                    var (request, key) = (honest, try PublicArea(parsing: honest.attestationKey))
                    key.attributes.remove(attribute)
                    request.attestationKey = try key.encoded
                    await expectError(.unfitKey) { try fleet.authority.issue(request.encoded()) }
                }
                let wary = try AttestationAuthority.create(
                    at: genuine.scratch["wary"],
                    trusting: TrustedRoots(parsing: fleet.authority.rootCertificate.utf8Data))
                await expectError(.untrustedCertificate) { try wary.issue(honest.encoded()) }
                await expectError(.alreadyExists) {
                    try AttestationAuthority.create(at: genuine.scratch["wary"], trusting: TrustedRoots())
                }
                try await fleet.host.finishEnrollment(fleet.authority.issue(honest.encoded()))
            }
        }
    }

    @Test func countersNeverRepeat() async throws {
        let (scratch, store) = (try Scratch(), SoftwareKeyStore())
        let host = AttestationService(at: scratch.url, store: store)
        #expect(await !host.isSupported)
        let (key, verifier, hash) = (
            try await HardwareKey(in: store), AttestationVerifier(appID: "app", roots: try TrustedRoots()),
            Data(count: 32)
        )
        let counters = try await concurrently(20) { _ in
            let assertion = try await AttestationService(at: scratch.url, store: store).generateAssertion(
                key, appID: "app", clientDataHash: hash)
            return try verifier.verify(
                assertion: assertion, clientDataHash: hash, from: key.publicKey, previousCounter: 0
            ).counter
        }
        #expect(counters.sorted() == Array(1...20))
        try Data().write(
            to: scratch["counters/" + #require(try FileSystem.names(in: scratch["counters"].filePath).first)])
        await expectError(.damaged) { try await host.generateAssertion(key, appID: "app", clientDataHash: hash) }
    }

    @Test(arguments: [
        "1817", "190018", "5f40ff", "a201010101", "a14001", "c000", "f93c00", "61ff", "9b7fffffffffffffff",
        "5bffffffffffffffff", "0000", "",
    ])
    func cborIsStrict(hex: String) async {
        await expectError(.invalidInput) { try CBOR(parsing: #require(Data(hex: hex))) }
    }

    @Test func cborNestingIsBounded() async throws {
        let deepest = Data(repeating: 0x81, count: 15) + [0]
        #expect(try CBOR(parsing: deepest).encoded == deepest)
        await expectError(.limitExceeded, saying: "16") { try CBOR(parsing: [0x81] + deepest) }
    }
}
