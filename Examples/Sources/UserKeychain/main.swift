import FoundationEssentials
import HardwareKeys
import HardwareKeysSealedStorage
import HardwareKeysTPM2

struct User: Codable {
    var name: String
    var token: String
}

let state = URL(filePath: "example-state")
let store = try await TPM2KeyStore.open(.emulator(at: state.appending(path: "tpm")))
let vault = try await Vault.openOrCreate(in: store, storage: .file(state.appending(path: "vault")))
let keychain = try await Keychain(
    at: state.appending(path: "keychain.sqlite"), service: "com.example.app", vault: vault)

if try await !vault.status().hasRecoveryCode { print("Write this down:", try await vault.makeRecoveryCode().text) }
try await keychain.set(User(name: "demo", token: "s3cret"), for: "user")
print("Signed in as", try await keychain.value(User.self, for: "user")?.name ?? "nobody")
