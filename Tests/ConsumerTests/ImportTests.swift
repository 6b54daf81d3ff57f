import Foundation
import HardwareKeysKit
import HardwareKeysTesting
import Testing

struct ImportTests {
    private let body = Data(#"{"event":"push"}"#.utf8)

    @Test func aCertifiedAddressReceivesAnHMACKeyThatTheDirectoryKeeps() async throws {
        try await withFolder { folder in
            let home = try Home(at: folder.appending(path: "host"), store: TestKeyStore())
            let authority = try AttestationAuthority.create(
                at: folder.appending(path: "authority"), trusting: TrustedRoots(parsing: TestKeyStore.rootCertificate))
            let roots = try TrustedRoots(parsing: authority.rootCertificate)
            let plain = Data(try await home.attestation.deliveryAddress().pemRepresentation.utf8)
            #expect(await failure { try DeliveryAddress(parsing: plain, certifiedBy: roots) } == .untrustedCertificate)

            try await home.attestation.finishEnrollment(authority.issue(home.attestation.enrollmentRequest()))
            let published = Data(try await home.attestation.deliveryAddress().pemRepresentation.utf8)
            let parcel = try DeliveryAddress(parsing: published, certifiedBy: roots).wrap(
                ExistingKey(hmacKey: Data("a shared secret".utf8)))
            try await home.keys.addHMACKey(HardwareHMACKey(accepting: parcel, into: home.store), named: "hook")

            let key = try #require(try await home.keys.hmacKey(named: "hook"))
            let code = try await key.authenticationCode(for: body)
            #expect(code.base64EncodedString() == "bJXQgaB6aI8VrNmNlLihXnduySy210/DnHvUSjT/rMg=")  // By Python's hmac.
            #expect(try await key.isValidAuthenticationCode(code, for: body))
            #expect(try await !key.isValidAuthenticationCode(code.prefix(16), for: body))
            #expect(
                await failure { try await home.keys.hmacKey(named: "hook", origin: .generated) } == .weakerAccessControl
            )
            #expect(await failure { try await home.keys.key(named: "hook") } == .usageNotPermitted)
            #expect(await failure { try await HardwareKey(accepting: parcel, into: home.store) } == .usageNotPermitted)
            try await home.keys.renameKey(named: "hook", to: "old")
            #expect(try await home.keys.deleteKey(named: "old"))
        }
    }

    @Test func eachKindOfKeyTakesOnlyItsOwnUsages() async throws {
        try await withFolder { folder in
            let store = TestKeyStore()
            let keys = KeyDirectory(at: folder, store: store)
            #expect(await failure { try await HardwareKey(in: store, usage: .mac) } == .invalidInput)
            #expect(
                await failure { try await keys.createKey(named: "k", options: .init(usage: .derivation)) }
                    == .invalidInput)
            #expect(
                await failure { try await HardwareHMACKey(in: store, usage: [.mac, .derivation]) }
                    == .invalidInput)
            #expect(
                await failure { try await HardwareKey(importing: ExistingKey(hmacKey: body), into: store) }
                    == .invalidInput)
            #expect(store.calls.isEmpty)
            let first = try await keys.hmacKey(named: "k", creatingWith: .init(usage: .derivation))
            #expect(try await keys.hmacKey(named: "k", creatingWith: .init(usage: .derivation)) == first)
            #expect(
                await failure { try await keys.hmacKey(named: "k", creatingWith: .init(usage: .mac)) }
                    == .usageNotPermitted)
        }
    }
}
