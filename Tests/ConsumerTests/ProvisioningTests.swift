import Foundation
import HardwareKeysKit
import HardwareKeysTesting
import Testing

struct ProvisioningTests {
    @Test func secretsGoInThroughTheLossOfTheHardwareAndOutAgain() async throws {
        try await withFolder { folder in
            let store = TestKeyStore()
            let home = try Home(at: folder.appending(path: "old"), store: store)
            let keychain = try await home.keychain(service: "app")
            let file = try SecretsFile(parsing: Data("A=hunter2\nB='x y'\n".utf8))
            #expect(!"\(file) \(String(reflecting: file))".contains("hunter2"))
            #expect(try await keychain.import(file).added == ["A", "B"])
            try await keychain.rename("B", to: "C")
            try await home.keys.createKey(named: "first")
            try await home.keys.renameKey(named: "first", to: "second")
            let vault = try #require(try await home.vault())
            let code = try await vault.makeRecoveryCode()
            try await vault.checkRecoveryCode(code)
            let backup = try await home.backup()

            store.replaceHardware()
            let new = try Home(at: folder.appending(path: "new"), store: store)
            #expect(await failure { try await new.restore(backup) } == .foreignKey)
            let restoration = try await new.restore(backup, recoveryCode: code)
            #expect(restoration.lostKeys == ["second"] && restoration.recoveredVault)
            #expect(try await new.keychain(service: "app").export() == SecretBytes(Data("A=hunter2\nC='x y'\n".utf8)))
        }
    }

    @Test func aCancelledRestoreLeavesNothing() async throws {
        try await withFolder { folder in
            let store = TestKeyStore()
            let home = try Home(at: folder.appending(path: "old"), store: store)
            try await home.keychain().generate("a")
            let (backup, stall) = (try await home.backup(), store.stallNext(.checkUsable))
            let restoring = Task { try await Home(at: folder.appending(path: "new"), store: store).restore(backup) }
            try await stall.waitUntilReached()
            restoring.cancel()
            await #expect(throws: CancellationError.self) { try await restoring.value }
            #expect(try FileManager.default.contentsOfDirectory(atPath: folder.path) == ["old"])
        }
    }

    @Test func theCredentialServerListensUntilItIsCancelled() async throws {
        try await withFolder { folder in
            let (home, socket) = (try Home(at: folder, store: TestKeyStore()), folder.appending(path: "socket"))
            let (complaints, log) = AsyncStream<String>.makeStream()
            let server = Task { try await home.serveCredentials(at: socket) { log.yield($0) } }
            for _ in 0..<6000 where !FileManager.default.fileExists(atPath: socket.path) {
                try await Task.sleep(for: .milliseconds(10))
            }
            // It learns that the socket is taken by connecting, which the first server notices.
            try #require(await failure { try await home.serveCredentials(at: socket) { _ in } } == .alreadyExists)
            #expect(await complaints.first { _ in true }?.hasPrefix("Refused a client") == true)
            server.cancel()
            await #expect(throws: CancellationError.self) { try await server.value }
            #expect(!FileManager.default.fileExists(atPath: socket.path))
        }
    }
}
