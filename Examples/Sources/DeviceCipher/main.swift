import FoundationEssentials
import HardwareKeys
import HardwareKeysECIES
import HardwareKeysTPM2

struct DeviceCipher {
    private let algorithm = ECIES.cofactorVariableIVX963SHA256AESGCM
    private let key: HardwareKey

    init(keys: KeyDirectory) async throws {
        key = try await keys.key(named: "device", creatingWith: .init(usage: .agreement))
    }

    func encrypt(_ data: Data) throws -> Data { try algorithm.encrypt(data, to: key.publicKey) }
    func decrypt(_ data: Data) async throws -> Data { try await algorithm.decrypt(data, using: key) }
}

let store = try await TPM2KeyStore.open(.emulator(at: URL(filePath: "example-state/tpm")))
let cipher = try await DeviceCipher(keys: KeyDirectory(at: URL(filePath: "example-state/keys"), store: store))
let box = try cipher.encrypt(Data("Only this TPM can read me.".utf8))
print(String(decoding: try await cipher.decrypt(box), as: UTF8.self))
