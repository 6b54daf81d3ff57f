import FoundationEssentials
import HardwareKeys
import HardwareKeysAttestation

let arguments = Array(CommandLine.arguments.dropFirst())
if arguments.count == 4 {
    let verifier = AttestationVerifier(
        appID: arguments[0], roots: try TrustedRoots(contentsOf: URL(filePath: arguments[1])))
    let key = try verifier.verify(
        attestation: Data(contentsOf: URL(filePath: arguments[2])),
        clientDataHash: Data(contentsOf: URL(filePath: arguments[3])).clientDataHash)
    print("A genuine \(key.format) key:", try key.publicKey?.keyID ?? "not on P-256")
} else {
    print("usage: VerifierOnly APP_ID ROOTS ATTESTATION CLIENT_DATA")
}
