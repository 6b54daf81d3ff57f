import Foundation
import HardwareKeysKit
import HardwareKeysTesting
import Testing

struct ServiceLifeTests {
    private let store = TestKeyStore()

    @Test func keysAreListedWithoutTheHardware() async throws {
        try await withFolder { folder in
            let (keys, start) = (
                try Home(at: folder, store: store, authentication: .init(pin: PIN("1234"))).keys, Date() - 1
            )
            try await keys.createKey(named: "a", options: .init(usage: .signing, accessControl: .pin))
            _ = try await keys.hmacKey(named: "b", creatingWith: .init(usage: .mac))
            try Data("torn".utf8).write(to: folder.appending(path: "keys/c.key"))
            try FileManager.default.setAttributes(
                [.modificationDate: Date(timeIntervalSince1970: 9)], ofItemAtPath: folder.path + "/keys/a.key")
            store.disconnect()
            let list = try await keys.list()
            #expect(
                list.map(\.algorithm) == [.p256, .hmac, nil] && list.map(\.problem?.code) == [nil, nil, .damaged])
            #expect(
                list[0].options?.accessControl == .pin && (start...Date()).contains(list[0].created ?? .distantPast))
        }
    }

    @Test func aStreamAndAFileAreSignedAsTheirBytes() async throws {
        try await withFolder { folder in
            let (key, pieces) = (try await HardwareKey(in: store), [Data(count: 70000), Data(), Data([1])])
            func stream() -> AsyncStream<Data> {
                AsyncStream { continuation in
                    for piece in pieces { continuation.yield(piece) }
                    continuation.finish()
                }
            }
            let file = folder.appending(path: "file")
            try FileManager.default.createDirectory(at: folder, withIntermediateDirectories: true)
            try Data(pieces.joined()).write(to: file)
            let signature = try await key.signature(forStream: stream())
            try key.publicKey.checkSignature(signature, for: Data(pieces.joined()))
            try await key.publicKey.checkSignature(key.signature(forContentsOf: file), forStream: stream())
            try Data([1]).write(to: file)
            #expect(
                await failure { try await key.publicKey.checkSignature(signature, forContentsOf: file) }
                    == .invalidSignature)
        }
    }

    @Test func itemsAreFoundByAttributesThatTheFileDoesNotShow() async throws {
        try await withFolder { folder in
            let home = try Home(at: folder, store: store)
            let keychain = try await home.keychain()
            try await keychain.update { items in
                for number in 0..<60 {
                    try items.set(
                        "v", for: "n\(number)", label: "a fine label",
                        attributes: ["twos": "\(number % 2)", "threes": "\(number % 3)", "host": "example.com"])
                }
            }
            try await home.keychain(service: "other").set("v", for: "n0", attributes: ["twos": "0", "threes": "0"])
            try await keychain.set("new", for: "n6")
            try await keychain.set("new", for: "n12", attributes: ["twos": "0"])
            try await keychain.remove("n18")
            try await keychain.rename("n24", to: "m")
            try await home.vault()?.rotate()
            try await keychain.reencrypt()
            let found = try await keychain.items(matching: ["twos": "0", "threes": "0"])
            #expect(found.map(\.name) == ["m", "n0", "n30", "n36", "n42", "n48", "n54", "n6"])
            #expect(Set(found.map(\.label)) == ["a fine label"] && found[0].attributes["host"] == "example.com")
            #expect(
                try await [keychain.items(matching: ["twos": "2"]).count, keychain.items(matching: [:]).count] == [
                    0, 59,
                ])
            let file = try Data(contentsOf: folder.appending(path: "keychain.sqlite"))
            #expect(["threes", "example.com", "fine label"].allSatisfy { file.range(of: Data($0.utf8)) == nil })
            #expect(
                await failure { try await keychain.set("v", for: "n0", label: String(repeating: "x", count: 70000)) }
                    == .limitExceeded)
        }
    }

    @Test func anExpiredItemIsMissingAndANewValueHasNoExpiry() async throws {
        try await withFolder { folder in
            let keychain = try await Home(at: folder, store: store).keychain()
            try await keychain.set("v", for: "past", attributes: ["a": "b"], expiry: Date() - 1)
            try await keychain.set("v", for: "future", expiry: .distantFuture)
            #expect(try await keychain.string(for: "past") == nil)
            #expect(try await keychain.items(matching: ["a": "b"]).isEmpty)
            #expect(try await keychain.items().map(\.expiry) == [.distantFuture])
            #expect(try await keychain.removePreviousValues() == 1)
            try await keychain.set("w", for: "future")
            #expect(try await keychain.items().map(\.expiry) == [nil])
        }
    }

    @Test func anExpiredItemLeavesNoPreviousValueToWhatTakesItsName() async throws {
        try await withFolder { folder in
            let keychain = try await Home(at: folder, store: store).keychain()
            for name in ["set", "renamed"] {
                try await keychain.set("first", for: name)
                try await keychain.set("second", for: name, expiry: Date() - 1)
            }
            try await keychain.set("third", for: "set")
            try await keychain.set("other", for: "other")
            try await keychain.rename("other", to: "renamed")
            #expect(try await keychain.previousSecretBytes(for: "set") == nil)
            #expect(try await keychain.previousSecretBytes(for: "renamed") == nil)
        }
    }

    @Test func bytesAreStoredAsTheyAre() async throws {
        try await withFolder { folder in
            let (keychain, bytes) = (try await Home(at: folder, store: store).keychain(), Array("[1,2]".utf8))
            try await keychain.set(bytes, for: "bytes")
            try await keychain.set([String](), for: "list")
            #expect(try await [keychain.string(for: "bytes"), keychain.string(for: "list")] == ["[1,2]", "[]"])
            #expect(try await keychain.value([UInt8].self, for: "bytes") == bytes)
        }
    }

    @Test func changesByOthersArrive() async throws {
        try await withFolder { folder in
            let (reader, writer) = try await (
                Home(at: folder, store: store).keychain(), Home(at: folder, store: store).keychain()
            )
            try await writer.set("1", for: "stays")
            var changes = try await reader.changes(checkingEvery: .milliseconds(5)).makeAsyncIterator()
            for value in ["1", "2"] {
                try await writer.set(value, for: "password")
                #expect(try await changes.next()?.item?.name == "password")
            }
            try await writer.remove("password")
            let removal = try await changes.next()
            #expect(removal?.name == "password" && removal?.item == nil)
        }
    }

    @Test func healthNamesThePartAndTheRegisters() async throws {
        try await withFolder { folder in
            let home = try Home(at: folder, store: store)
            func options() async throws -> KeyOptions {
                .init(accessControl: .init(bootState: try await store.bootState(of: [4, 7])))
            }
            _ = try await home.keys.key(named: "k", creatingWith: options())
            #expect(try await home.health().isHealthy)
            try store.measure(Data([1]), into: 7)
            let ill = try await home.health().parts.filter { $0.problem != nil }
            #expect(
                ill.map(\.name) == ["key \"k\""] && ill.first?.problem?.changedRegisters == [7]
                    && ill.first?.problem?.isRetryable == false)
            let error = await #expect(throws: HardwareKeyError.self) {
                try await home.keys.key(named: "k", creatingWith: options())
            }
            #expect(error?.code == .bootStateMismatch && error?.changedRegisters == [7])
            store.disconnect()
            #expect(try await home.health().parts.first?.problem?.isRetryable == true)
        }
    }

    @Test func aCodeOfTheWrongLengthDoesNotReachTheHardware() async throws {
        let key = try await HardwareHMACKey(in: store)
        store.forgetCalls()
        #expect(try await !key.isValidAuthenticationCode(Data(count: 31), for: Data([1])) && store.calls.isEmpty)
    }

    @Test func aPortNeedsNoAwait() async throws {
        func run(in folder: URL) throws {
            let home = try Home(at: folder, store: store).synchronous
            let (key, algorithm) = (
                try home.keys.key(named: "k", creatingWith: .init()), ECIES.cofactorVariableIVX963SHA256AESGCM
            )
            #expect(
                try key.synchronous.decrypt(algorithm.encrypt([1, 2] as [UInt8], to: key.publicKey), with: algorithm)
                    == Data([1, 2]))
            #expect(try HardwareKey.Synchronous(in: store, usage: .signing).key.usage == .signing)
            try home.keychain().set("v", for: "n")
            #expect(try home.keychain().string(for: "n") == "v" && home.keychain().remove("n"))
            #expect(try home.keys.deleteKey(named: "k") && home.keys.key(named: "k") == nil)
        }
        try await withFolder { try run(in: $0) }
    }
}
