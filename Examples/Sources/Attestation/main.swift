import FoundationEssentials
import HardwareKeys
import HardwareKeysAttestation
import HardwareKeysTPM2

// Three parties in one process. Everything that passes between them is plain bytes or text.
let state = URL(filePath: "example-state/attestation-\(UUID())")
let appID = "com.example.agent"
let store = try await TPM2KeyStore.open(.emulator(at: state.appending(path: "tpm")))
let host = AttestationService(at: state.appending(path: "host"), store: store)

// Once per fleet. A real authority trusts the roots of TPM makers.
let makers = try TrustedRoots(parsing: await store.emulatorRootCertificate())
let authority = try AttestationAuthority.create(at: state.appending(path: "authority"), trusting: makers)
let verifier = AttestationVerifier(appID: appID, roots: try TrustedRoots(parsing: authority.rootCertificate))
let registry = try await SQLRegistry.sqlite(at: state.appending(path: "registry.sqlite"))

// Once per host.
try await host.finishEnrollment(authority.issue(host.enrollmentRequest()))

// Once per key.
let keyID = try await host.generateKey()
var challenge = try await registry.makeChallenge()
let hello = Data(challenge.utf8)
let attestation = try await host.attestKey(keyID, appID: appID, clientDataHash: hello.clientDataHash)
try await verifier.register(attestation: attestation, clientData: hello, challenge: challenge, in: registry)

// For each request.
challenge = try await registry.makeChallenge()
let request = Data(#"{"action":"deploy","challenge":"\#(challenge)"}"#.utf8)
let assertion = try await host.generateAssertion(keyID, appID: appID, clientDataHash: request.clientDataHash)
let key = try await verifier.check(
    assertion: assertion, clientData: request, challenge: challenge, keyID: keyID, in: registry)
print("Request \(key.counter) came from the TPM key \(key.keyID)")
