import FoundationEssentials
import HardwareKeys
import HardwareKeysECIES
import HardwareKeysTPM2
import HardwareKeysTesting

let algorithm = ECIES.cofactorVariableIVX963SHA256AESGCM

/// `phoneKey` is what `SecKeyCopyExternalRepresentation` gave, and `box` what `SecKeyCreateEncryptedData` did.
func reply(to box: Data, from phoneKey: Data, as server: HardwareKey) async throws -> Data {
    let question = try await algorithm.decrypt(box, using: server)
    return try algorithm.encrypt(Data("You said: ".utf8) + question, to: P256PublicKey(x963Representation: phoneKey))
}

let store = try await TPM2KeyStore.open(.emulator(at: URL(filePath: "example-state/tpm")))
let server = try await KeyDirectory(at: URL(filePath: "example-state/keys"), store: store).key(
    named: "server", creatingWith: .init())

// A software key stands in for the phone.
let phone = try await HardwareKey(in: SoftwareKeyStore())
let answer = try await reply(
    to: algorithm.encrypt(Data("hello".utf8), to: server.publicKey), from: phone.publicKey.x963Representation,
    as: server)
print(String(decoding: try await algorithm.decrypt(answer, using: phone), as: UTF8.self))
