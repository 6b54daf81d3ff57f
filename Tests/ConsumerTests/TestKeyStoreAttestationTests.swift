import Foundation
import HardwareKeysKit
import HardwareKeysTesting
import Testing

struct TestKeyStoreAttestationTests {
    let store = TestKeyStore(seed: "host")
    let hash = Data(repeating: 1, count: 32)

    private func authority(in folder: URL) throws -> AttestationAuthority {
        try .create(
            at: folder.appending(path: "authority"), trusting: TrustedRoots(parsing: TestKeyStore.rootCertificate))
    }

    @Test func itQuotesAndItsHostCanBeRevoked() async throws {
        try await withFolder { folder in
            let (home, authority) = (try Home(at: folder, store: store), try authority(in: folder))
            let (host, registry) = (home.attestation, try await home.registry())
            try await host.finishEnrollment(authority.issue(try await host.enrollmentRequest()))
            let verifier = QuoteVerifier(
                roots: try TrustedRoots(parsing: authority.rootCertificate),
                bootState: try await store.bootState(of: [7]),
                requiresHostID: true)
            func check() async throws -> VerifiedQuote {
                let challenge = try await registry.makeChallenge()
                let quote = try await host.quote(clientDataHash: Data(challenge.utf8).clientDataHash, log: nil)
                return try await verifier.check(
                    quote: quote, clientData: Data(challenge.utf8), challenge: challenge, in: registry)
            }
            let id = try #require(try await check().hostID)
            #expect(try await host.hostID == id)
            try store.measure(hash, into: 7)
            #expect(await failure(of: check) == .wrongBootState)
            #expect(try await registry.revoke(hostID: id))
            #expect(await failure(of: check) == .revokedHost)
            try authority.revoke(hostID: id)
            #expect(await failure { try authority.issue(try await host.enrollmentRequest()) } == .revokedHost)
        }
    }

    @Test func theRealAuthorityAndVerifierAcceptItAndSeeItsConditions() async throws {
        try await withFolder { folder in
            let (service, authority) = (try Home(at: folder, store: store).attestation, try authority(in: folder))
            #expect(await service.isSupported)
            let response = try authority.issue(try await service.enrollmentRequest())
            // As after a restart.
            try await Home(at: folder, store: TestKeyStore(seed: "host")).attestation.finishEnrollment(response)

            let bound = AccessControl(bootState: try await store.bootState(of: [7]))
            let verifier = AttestationVerifier(
                appID: "app", roots: try TrustedRoots(parsing: authority.rootCertificate),
                policy: AttestationPolicy(accessControl: bound))
            func attest(_ keyID: String) async throws -> AttestedKey {
                let attestation = try await service.attestKey(keyID, appID: "app", clientDataHash: hash)
                return try verifier.verify(attestation: attestation, clientDataHash: hash)
            }
            let keyID = try await service.generateKey(accessControl: bound)
            let attested = try await attest(keyID)
            #expect(try attested.publicKey?.keyID == keyID && attested.tpmModel == "TestKeyStore")
            #expect(await failure { try await attest(try await service.generateKey()) } == .wrongAccessControl)

            try store.measure(hash, into: 7)
            #expect(await failure { try await attest(keyID) } == .bootStateMismatch)
            store.replaceHardware()
            #expect(await failure { try await attest(try await service.generateKey()) } == .foreignKey)
        }
    }

    @Test func anAuthorityForRealHardwareRefusesIt() async throws {
        try await withFolder { folder in
            let authority = try AttestationAuthority.create(at: folder, trusting: TrustedRoots())
            let request = try await Home(at: folder, store: store).attestation.enrollmentRequest()
            #expect(await failure { try authority.issue(request) } == .untrustedCertificate)
        }
    }
}
