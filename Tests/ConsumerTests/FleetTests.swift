import Foundation
import HardwareKeysKit
import HardwareKeysTesting
import Testing

struct FleetTests {
    @Test func aProgramJoinsAndRenewsInOneCallOnEachSide() async throws {
        try await withFolder { folder in
            let home = try Home(at: folder.appending(path: "home"), store: TestKeyStore())
            var made = try AttestationAuthority.create(
                at: folder.appending(path: "authority"), trusting: TrustedRoots())
            try made.allow(endorsementKeys: Data(try await home.attestation.endorsementPublicKey().utf8))
            let (authority, registry) = (made, try await SQLRegistry.sqlite(at: folder.appending(path: "registry")))
            let transport: AttestationService.Transport = { try await authority.answer($0, in: registry) }
            let file = folder.appending(path: "web.crt")
            func renew(_ options: Home.RenewalOptions = []) async throws -> Bool {
                try await home.renewCertificate(forKeyNamed: "web", at: file, options: options, via: transport)
            }

            #expect(
                try await home.attestation.join(
                    trusting: TrustedRoots(parsing: authority.rootCertificate), via: transport))
            #expect(await #expect(throws: HardwareKeyError.self) { try await renew() }?.code == .hostNotAdmitted)
            let id = try #require(try await home.attestation.hostID)
            let admission = AttestationAuthority.Admission(names: [
                try AlternativeName("web.example"), try AlternativeName("IP:2001:db8::1"),
            ])
            try await authority.admit(hostID: id, with: admission, in: registry)
            #expect(try await [renew(), renew(), renew([.force, .newKey])] == [true, false, true])
            #expect(try await home.keys.key(named: "web")?.publicKey == P256PublicKey(parsing: Data(contentsOf: file)))

            try await authority.revoke(hostID: id, in: registry)
            #expect(await #expect(throws: HardwareKeyError.self) { try await renew(.force) }?.code == .revokedHost)
        }
    }
}
