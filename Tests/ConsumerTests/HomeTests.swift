import Foundation
import HardwareKeys
import HardwareKeysHome
import HardwareKeysSealedStorage
import HardwareKeysTesting
import Synchronization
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

    @Test(arguments: ["whole", "foreign", "damaged", "no vault"]) func aHomeCanStartOver(state: String) async throws {
        try await withFolder { folder in
            let old = try Home(at: folder, store: SoftwareKeyStore(), authentication: .init(pin: PIN("1")))
            #expect(try await !old.deleteVaultAndKeychain())
            let vault = try await old.vault(creatingWith: .pin)
            let (sealed, keychain) = (try await vault.seal("text"), try await old.keychain(vault: vault))
            try await keychain.set("old", for: "a")
            try await old.keys.createKey(named: "k")
            let (record, items) = (folder.appending(path: "vault"), folder.appending(path: "keychain.sqlite"))
            if state == "damaged" {
                for file in [record, items] { try Data(repeating: 7, count: 999).write(to: file) }
            }
            if state == "no vault" { try FileManager.default.removeItem(at: record) }

            let home = try Home(at: folder, store: state == "foreign" ? SoftwareKeyStore() : old.store)
            #expect(try await home.deleteVaultAndKeychain())
            #expect(try FileManager.default.contentsOfDirectory(atPath: folder.path) == ["keys"])
            #expect(try await keychain.string(for: "a") == nil)
            await #expect(throws: HardwareKeyError.self) { try await keychain.set("late", for: "a") }
            try await home.keychain().set("new", for: "b")
            #expect(try await home.keychain().items().map(\.name) == ["b"])
            await #expect(throws: HardwareKeyError.self) { try await home.vault()?.unseal(sealed) }
        }
    }

    @Test(arguments: ["registry.sqlite", "vault"]) func onlyAKeychainIsDeletedAsOne(name: String) async throws {
        try await withFolder { folder in
            let (home, file) = (try Home(at: folder, store: SoftwareKeyStore()), folder.appending(path: name))
            _ = try await (home.createVault(), home.registry().makeChallenge())
            let contents = try Data(contentsOf: file)
            #expect(await code { try await Keychain.delete(at: file) } == .storageFailure)
            #expect(try Data(contentsOf: file) == contents)
        }
    }

    @Test func aKeyThatIsNeverStoredIsFreed() async throws {
        try await withFolder { folder in
            let store = TestKeyStore()
            let home = try Home(at: folder, store: store)
            store.failNext(.agree, with: .hardwareFailure)
            #expect(await code { try await home.createVault() } == .hardwareFailure)
            #expect(store.calls == [.createKey, .agree, .deleteKey])

            // This one loses a race for the vault's file.
            let stall = store.stallNext(.agree)
            let loser = Task { try await home.createVault() }
            try await stall.waitUntilReached()
            try await home.createVault()
            let outcomes = Mutex<[String]>([])
            store.forgetCalls()
            stall.release()
            #expect(await code { try await loser.value } == .alreadyExists)
            #expect(store.calls == [.deleteKey])

            store.observer = { report in outcomes.withLock { $0.append(report.outcome) } }
            _ = try? await home.createVault()
            for _ in 0..<2 { _ = try? await home.keys.createKey(named: "k") }
            _ = try? await home.attestation.finishEnrollment(Data())
            #expect(outcomes.withLock { $0 } == ["alreadyExists", "ok", "alreadyExists", "invalidInput"])
        }
    }

    @Test(arguments: [("vault", 4), ("keychain.sqlite", 63)])
    func startingOverLeavesWhatANewerReleaseWrote(name: String, versionOffset: Int) async throws {
        try await withFolder { folder in
            let (home, file) = (try Home(at: folder, store: SoftwareKeyStore()), folder.appending(path: name))
            try await home.keychain().set("old", for: "a")
            var contents = try Data(contentsOf: file)
            contents[versionOffset] = 99
            try contents.write(to: file)
            let refusal = await #expect(throws: HardwareKeyError.self) { try await home.deleteVaultAndKeychain() }
            #expect(refusal?.code == .newerVersion)
            #expect(try FileManager.default.contentsOfDirectory(atPath: folder.path).count == 2)
        }
    }
}
