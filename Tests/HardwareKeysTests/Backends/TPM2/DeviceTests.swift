import Foundation
import HardwareKeys
import HardwareKeysAttestation
import HardwareKeysEncoding
import HardwareKeysTPM2
import HardwareKeysTesting
import Testing

/// The backend behind the kernel's resource manager. It spends a PIN try, so it runs only when asked (scripts/test-kernel).
@Suite(.enabled(if: ProcessInfo.processInfo.environment["HWKEY_TEST_DEVICE"] != nil, "HWKEY_TEST_DEVICE is not set"))
struct DeviceTests {
    let store = TPM2KeyStore(.device)

    @Test(arguments: ConformanceCheck.all) func conforms(check: ConformanceCheck) async throws {
        try await check.run(on: store)
    }

    @Test func severalStoresShareTheDevice() async throws {
        _ = try await concurrently(4) { _ in
            let own = TPM2KeyStore(.device)
            for key in try await concurrently(4, { _ in try await HardwareKey(in: own) }) { try await key.exercise() }
        }
    }

    @Test func aKeyWithEveryConditionOutlastsIdlingAndIsAttested() async throws {
        let (scratch, signer) = (try Scratch(), try SoftwareKey())
        let approvals = BootApprovalDirectory(at: scratch["approvals"])
        let store = try await TPM2KeyStore.open(bootApprovals: approvals)
        let (state, phone) = (try await store.bootState(of: [0, 7]), try await HardwareKey(in: store))
        #expect(state.unmeasuredRegisters.isEmpty)
        try await approvals.install(BootApproval(of: state, byPrivateKeyPEM: signer.pemRepresentation))
        let context = AuthenticationContext(
            pin: try PIN("twelve or more"),
            approver: { request in
                try await Task.sleep(for: .milliseconds(1200))  // An approver slower than the store's idle time.
                return try await phone.signature(for: request.challenge)
            })
        let access = AccessControl(
            requiresPIN: true, bootState: state, bootAuthority: signer.publicKey, approver: phone.publicKey)
        let key = try await HardwareKey(in: store, access, context).changingPIN(to: PIN("twelve or more"))
        try await key.exercise()

        let host = AttestationService(at: scratch["host"], store: store)
        var authority = try AttestationAuthority.create(at: scratch["authority"], trusting: TrustedRoots())
        try authority.allow(endorsementKeys: await host.endorsementPublicKey().utf8Data)
        try await host.finishEnrollment(authority.issue(host.enrollmentRequest()))
        let verifier = AttestationVerifier(
            appID: "app", roots: try TrustedRoots(parsing: authority.rootCertificate.utf8Data),
            policy: .init(accessControl: access))
        let attestation = try await host.attestKey(key, appID: "app", clientDataHash: message.clientDataHash)
        #expect(
            try verifier.verify(attestation: attestation, clientDataHash: message.clientDataHash).publicKey
                == key.publicKey)
    }
}
