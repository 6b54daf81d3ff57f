import FoundationEssentials
import Glibc
import HardwareKeys
import HardwareKeysTPM2

let context = AuthenticationContext(remembering: .seconds(30)) { request in
    getpass(request.isNew ? "Choose a PIN: " : "PIN to \(request.reason): ").flatMap { try? PIN(String(cString: $0)) }
}
let store = try await TPM2KeyStore.open(.emulator(at: URL(filePath: "example-state/tpm")))
let keys = KeyDirectory(at: URL(filePath: "example-state/keys"), store: store, authentication: context)

do {
    let key = try await keys.key(named: "signer", creatingWith: .init(usage: .signing, accessControl: .pin))
    let signature = try await key.signature(for: Data("Pay 10".utf8))
    print("Signed:", signature.derRepresentation.base64EncodedString())
} catch let error as HardwareKeyError where [.wrongPIN, .pinCancelled, .lockedOut].contains(error.code) {
    print(error.message)
}
