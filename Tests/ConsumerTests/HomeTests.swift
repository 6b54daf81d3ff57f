import Foundation
import HardwareKeys
import HardwareKeysHome
import HardwareKeysSealedStorage
import HardwareKeysTesting
import Testing

struct HomeTests {
    private func code(_ body: () async throws -> some Any) async -> HardwareKeyError.Code? {
        await #expect(throws: HardwareKeyError.self) { _ = try await body() }?.code
    }

    @Test func aHomeWorksOverAnyStoreAndMakesNothingUnasked() async throws {
        try await withFolder { parent in
            let (folder, store) = (parent.appending(path: "home"), SoftwareKeyStore())
            let home = try Home(at: folder, store: store)
            #expect(try await home.vault() == nil)
            #expect(try await home.keys.names().isEmpty && !FileManager.default.fileExists(atPath: folder.path))

            let key = try await home.keys.createKey(named: "device")
            try await home.keychain().set("s3cret", for: "token")
            let again = try Home(at: folder, store: store)
            #expect(try await again.keys.key(named: "device")?.publicKey == key.publicKey)
            #expect(try await again.keychain().string(for: "token") == "s3cret")
            #expect(try await again.keychain(service: "other").string(for: "token") == nil)
            #expect(await code { try home.tpm() } == .unsupported)
        }
    }

    @Test func itsVaultIsNeverWeakenedOrReplaced() async throws {
        try await withFolder { folder in
            let home = try Home(at: folder, store: SoftwareKeyStore())
            try await home.keychain().set("s3cret", for: "token")
            #expect(await code { try await home.vault(requiring: .pin) } == .weakerAccessControl)
            #expect(await code { try await home.vault(creatingWith: .pin) } == .weakerAccessControl)
            #expect(await code { try await home.createVault() } == .alreadyExists)

            try FileManager.default.removeItem(at: folder.appending(path: "vault"))
            #expect(await code { try await home.vault() } == .storageFailure)
            #expect(await code { try await home.keychain() } == .storageFailure)
            #expect(await code { try await home.createVault() } == .storageFailure)
        }
    }

    @Test func itsVaultKeepsItsPINThroughARecovery() async throws {
        try await withFolder { folder in
            let pin = AuthenticationContext(pin: try PIN("1"))
            let old = try Home(at: folder, store: SoftwareKeyStore(), authentication: pin)
            let vault = try await old.createVault(accessControl: .pin)
            try await old.keychain(vault: vault).set("s3cret", for: "token")

            let new = try Home(at: folder, store: SoftwareKeyStore())
            try await new.authenticated(by: pin).recoverVault(with: vault.makeRecoveryCode())
            #expect(await code { try await new.keychain().string(for: "token") } == .pinRequired)
            #expect(try await new.authenticated(by: pin).keychain().string(for: "token") == "s3cret")
        }
    }
}
