import Foundation
import HardwareKeys
import HardwareKeysCrypto
import HardwareKeysEncoding
import HardwareKeysSealedStorage
import HardwareKeysSystem
import HardwareKeysTesting
import Testing

struct User: Codable, Equatable {
    var name = "Ada"
    var joined = Date(timeIntervalSinceReferenceDate: 1234.5678)
    var score = Double.infinity
}

struct VaultTests {
    let store = SoftwareKeyStore()
    let storage = MemoryVaultStorage()

    @Test func sealsBytesTextAndValuesWithAContext() async throws {
        let vault = try await Vault.openOrCreate(in: store, storage: storage)
        #expect(try await vault.unseal(User.self, from: vault.seal(User(), context: "a"), context: "a") == User())
        #expect(try await vault.unseal(vault.seal("text")) == "text".utf8Data)
        #expect(try await vault.unseal(Data.self, from: vault.seal(message)) == message)
        #expect(try await vault.unseal(String?.self, from: vault.seal("text" as String?)) == "text")
        #expect(try await vault.unseal(vault.seal(message as Data?)) == message)
        await expectError(.invalidInput, saying: "nil") { try await vault.seal(String?.none) }
        #expect(try await vault.seal(message) != vault.seal(message))
        await expectError(.decryptionFailed) { try await vault.unseal(vault.seal(message, context: "a")) }
        await expectError(.invalidInput) { try await vault.unseal(User.self, from: vault.seal("text")) }
        let other = try await Vault.create(in: store, storage: .memory)
        await expectError(.decryptionFailed, saying: "another vault") { try await other.unseal(vault.seal(message)) }
    }

    @Test(arguments: [0, 1, 65535, 65536, 65537, 524_287, 524_288, 524_289, 1_048_576, 1_700_001])
    func streamsAndBytesHaveOneFormat(size: Int) async throws {
        let (scratch, vault) = (try Scratch(), try await Vault.create(in: store, storage: storage))
        let plain = try OpenSSL.randomData(count: size)
        try plain.write(to: scratch["plain"])
        let refusal = try await outcome { try await vault.seal(contentsOf: scratch["plain"], to: scratch["sealed"]) }
        #expect(refusal == (size == 0 ? .invalidInput : nil))
        if size == 0 { try await vault.seal(contentsOf: scratch["plain"], to: scratch["sealed"], allowingEmpty: true) }
        #expect(try await vault.unseal(Data(contentsOf: scratch["sealed"])) == plain)
        try await vault.seal(plain).write(to: scratch["sealed"])
        try await vault.unseal(contentsOf: scratch["sealed"], to: scratch["opened"])
        #expect(try FileSystem.contents(of: scratch["opened"].filePath, limit: size) == plain)
    }

    @Test func aFileIsNotSealedOverTheVault() async throws {
        let scratch = try Scratch()
        let vault = try await Vault.create(in: store, storage: .file(scratch["vault"]))
        try message.write(to: scratch["plain"])
        await expectError(.alreadyExists, saying: "holds a vault") {
            try await vault.seal(contentsOf: scratch["plain"], to: scratch["vault"])
        }
        try await Vault.open(in: store, storage: .file(scratch["vault"])).unlock()
    }

    @Test func noCorruptionOfSealedDataIsAccepted() async throws {
        let vault = try await Vault.create(in: store, storage: storage)
        for bad in try await vault.seal(message).corruptions {
            await expectError(.decryptionFailed, .newerVersion) { try await vault.unseal(bad) }
        }
    }

    @Test func chunksCannotBeCutReorderedOrAdded() async throws {
        let (scratch, vault) = (try Scratch(), try await Vault.create(in: store, storage: storage))
        let sealed = try await vault.seal(Data(count: 20 * 65536))
        let header = sealed.prefix(57)
        let chunks = stride(from: 57, to: sealed.count, by: 65552).map { sealed.dropFirst($0).prefix(65552) }
        let orders = [
            Array(0..<20), Array(0..<8), [], [1, 0] + Array(2...20), Array(0...20) + [20], Array(1...20),
            Array(0..<19) + [20],
        ]
        for bad in orders.map({ $0.reduce(header) { $0 + chunks[$1] } }) {
            try bad.write(to: scratch["bad"])
            await expectError(.decryptionFailed) { try await vault.unseal(bad) }
            await expectError(.decryptionFailed) {
                try await vault.unseal(contentsOf: scratch["bad"], to: scratch["out"])
            }
            #expect(try FileManager.default.contentsOfDirectory(atPath: scratch.url.filePath) == ["bad"])
        }
    }

    @Test func noCorruptionOfTheRecordIsAcceptedOrOverwritten() async throws {
        let code = try await Vault.create(in: store, storage: storage).makeRecoveryCode()
        let record = try #require(storage.load())
        var generator = SeededGenerator()
        let forgeries = try (0..<record.count - 32).map {
            try record.flippingBit($0 * 8 + Int.random(in: 0..<8, using: &generator)).rechecksummed
        }
        for bad in record.corruptions + forgeries {
            let damaged = MemoryVaultStorage(record: bad)
            await expectError(.damaged, .newerVersion) {
                try await Vault.openOrCreate(in: store, storage: damaged).unlock()
            }
            await expectError(.damaged, .newerVersion, .recoveryRefused) {
                try await Vault.recover(with: code, in: store, storage: damaged)
            }
            #expect(damaged.load() == bad)
        }
    }

    @Test func openingNeverCreatesAndCreatingNeverReplaces() async throws {
        await expectError(.notFound) { try await Vault.open(in: store, storage: storage) }
        #expect(storage.load() == nil)
        let scratch = try Scratch()
        let sealed = try await concurrently(8) { _ in
            try await Vault.openOrCreate(in: store, storage: .file(scratch["vault"])).seal(message)
        }
        let vault = try await Vault.open(in: store, storage: .file(scratch["vault"]))
        for data in sealed { #expect(try await vault.unseal(data) == message) }
        #expect(FileSystem.mode(of: scratch["vault"].filePath).map { $0 & 0o777 } == 0o600)
        await expectError(.alreadyExists) { try await Vault.create(in: store, storage: .file(scratch["vault"])) }
        await expectError(.weakerAccessControl) {
            try await Vault.open(in: store, storage: .file(scratch["vault"]), requiring: .pin)
        }
        await expectError(.weakerAccessControl) {
            try await Vault.openOrCreate(in: store, storage: .file(scratch["vault"]), accessControl: .pin)
        }
        try FileSystem.remove(scratch["vault"].filePath)
        await expectError(.notFound) { try await vault.seal(message) }
    }

    @Test func oneOperationUnlocksUntilLockOrIdle() async throws {
        let sealed = try await Vault.create(in: store, storage: storage, accessControl: .pin, authentication: .pin("1"))
            .seal(message)
        let prompter = Prompter("1")
        let vault = try await Vault.open(
            in: store, storage: storage, authentication: prompter.context(remembering: .seconds(3600)))
        let before = store.operationCount
        _ = try await concurrently(8) { _ in try await vault.seal(vault.unseal(sealed)) }
        #expect(vault.isUnlocked && store.operationCount == before + 1 && prompter.count == 1)
        vault.lock()
        #expect(!vault.isUnlocked)
        _ = try await vault.unseal(sealed)
        #expect(store.operationCount == before + 2 && prompter.count == 2)

        let idle = try await Vault.open(
            in: store, storage: storage, authentication: .pin("1"), lockingAfter: .milliseconds(50))
        try await idle.unlock()
        #expect(try await eventually { !idle.isUnlocked })
    }

    @Test func aRecordCannotClaimConditionsThatItsKeyLacks() async throws {
        _ = try await Vault.create(in: store, storage: storage)
        let claimingPIN = MemoryVaultStorage(record: try #require(storage.load()).flippingBit(25 * 8).rechecksummed)
        let vault = try await Vault.openOrCreate(in: store, storage: claimingPIN, accessControl: .pin)
        await expectError(.damaged, saying: "not those of its key") { try await vault.unlock() }
    }

    @Test func aVaultThatIsSwappedAfterOpeningIsRefused() async throws {
        let weak = MemoryVaultStorage()
        _ = try await Vault.create(in: store, storage: weak)
        let used = try await Vault.create(in: store, storage: storage, accessControl: .pin, authentication: .pin("1"))
        let unused = try await Vault.open(in: store, storage: storage, requiring: .pin)
        #expect(storage.store(try #require(weak.load()), replacing: storage.load()))
        await expectError(.damaged, saying: "taken its place") { try await used.seal(message) }
        await expectError(.weakerAccessControl) { try await unused.seal(message) }
    }

    @Test func aWeakerRecordOfTheSameVaultIsRefusedAtEveryUnlocking() async throws {
        let owner = try await Vault.create(in: store, storage: storage, authentication: .pin("1"))
        let weak = try #require(storage.load())
        try await owner.rotate(accessControl: .pin)
        let strong = try #require(storage.load())
        let vault = try await Vault.open(in: store, storage: storage, requiring: .pin, authentication: .pin("1"))
        let sealed = try await vault.seal(message)

        #expect(storage.store(weak, replacing: strong))
        await expectError(.weakerAccessControl) { try await vault.seal(message) }
        vault.lock()
        await expectError(.weakerAccessControl) { try await vault.unlock() }
        #expect(!vault.isUnlocked && storage.store(strong, replacing: weak))
        #expect(try await vault.unseal(sealed) == message)

        try await owner.rotate(dropping: .all)
        await expectError(.weakerAccessControl) { try await vault.seal(message) }
    }

    @Test func aVaultAcceptsTheConditionsThatItWasItselfRotatedTo() async throws {
        _ = try await Vault.create(in: store, storage: storage, authentication: .pin("1"))
        let weak = try #require(storage.load())
        try await Vault.open(in: store, storage: storage, authentication: .pin("1")).rotate(accessControl: .pin)
        let vault = try await Vault.open(in: store, storage: storage, requiring: .pin, authentication: .pin("1"))
        try await vault.rotate(
            accessControl: AccessControl(bootState: store.bootState(of: [7])), dropping: .pin, recovery: .waived)
        vault.lock()
        try await vault.unlock()
        #expect(storage.store(weak, replacing: storage.load()))
        await expectError(.weakerAccessControl) { try await vault.seal(message) }
    }

    @Test func aLockDuringRotationHoldsAndANewPINIsNotMistakenForTheOld() async throws {
        _ = try await Vault.create(in: store, storage: storage, accessControl: .pin, authentication: .pin("old"))
        let opened = Locked<Vault?>(nil)
        let context = AuthenticationContext(
            pin: try PIN("old"),
            prompt: { _ in
                opened.withLock { $0 }?.lock()
                return try PIN("new")
            })
        let vault = try await Vault.open(in: store, storage: storage, authentication: context)
        opened.withLock { $0 = vault }
        defer { opened.withLock { $0 = nil } }  // The prompt and the vault would keep each other.
        try await vault.rotate()
        #expect(!vault.isUnlocked)
        try await vault.unlock()
    }

    @Test func waitersShareOneWrongPIN() async throws {
        _ = try await Vault.create(in: store, storage: storage, accessControl: .pin, authentication: .pin("1"))
        let prompter = Prompter("2")
        let vault = try await Vault.open(in: store, storage: storage, authentication: prompter.context(waitingFor: 8))
        #expect(try await prompter.outcomes(of: 8, vault.unlock) == [.wrongPIN] && prompter.count == 1)
    }

    /// The kernel's marks for pages that are not dumped, and that are locked in memory where a process may do that.
    /// Sanitizers make locking do nothing.
    private static var protectionFlags: [Substring] {
        var limit = rlimit()
        let mayLock = getrlimit(Int32(__RLIMIT_MEMLOCK.rawValue), &limit) == 0 && limit.rlim_cur >= 65536
        let isSanitized = ProcessInfo.processInfo.environment["HWKEY_SANITIZER"] != nil
        return mayLock && !isSanitized ? ["dd", "lo"] : ["dd"]
    }

    /// The thread sanitizer maps such pages of its own.
    @Test(.disabled(if: ProcessInfo.processInfo.environment["HWKEY_SANITIZER"] == "thread"), arguments: protectionFlags)
    func dataKeysStayOutOfCoreDumpsAndSwap(flag: Substring) async throws {
        func protectedKibibytes() throws -> Int {
            var (size, total) = (0, 0)
            for words in try File(opening: "/proc/self/smaps").readToEnd(limit: 1 << 28, "").pastedText.split(
                separator: "\n"
            ).map({
                $0.split(separator: " ")
            }) {
                if words.first == "Size:" { size = try #require(Int(words[1])) }
                if words.first == "VmFlags:", words.contains(flag), words.contains("wr"), size < 4096 { total += size }
            }
            return total
        }
        let vault = try await Vault.create(in: store, storage: storage)
        let unlocked = try protectedKibibytes()
        vault.lock()
        #expect(try protectedKibibytes() < unlocked)
    }

    @Test func rotationKeepsOldDataTheCodeAndOpenProcesses() async throws {
        let vault = try await Vault.create(in: store, storage: storage)
        let (code, bystander) = (
            try await vault.makeRecoveryCode(),
            try await Vault.open(in: store, storage: storage, authentication: .pin("1"))
        )
        var sealed = [try await bystander.seal(message)]
        let oldRecord = storage.load()
        try await vault.rotate(accessControl: .pin, newPIN: PIN("1"))
        sealed += [try await vault.seal(message), try await bystander.seal(message)]
        try await bystander.rotate()
        #expect(try await vault.status().generation == 3)
        #expect(try await vault.status().accessControl == .pin)

        let stale = try await Vault.open(in: store, storage: MemoryVaultStorage(record: oldRecord))
        await expectError(.decryptionFailed, saying: "generation 2") { try await stale.unseal(sealed[2]) }
        let recovered = try await Vault.recover(
            with: code, in: SoftwareKeyStore(), storage: storage, authentication: .pin("2"))
        for data in sealed { #expect(try await recovered.unseal(data) == message) }
    }

    @Test func recoveryKeepsTheOldProtectionUnlessToldOtherwise() async throws {
        let access = AccessControl(requiresPIN: true, bootState: try await store.bootState(of: [7]))
        let vault = try await Vault.create(
            in: store, storage: storage, accessControl: access, recovery: .waived, authentication: .pin("1"))
        let (old, code) = (try await vault.makeRecoveryCode(), try await vault.makeRecoveryCode(replacing: true))
        try store.measure(message, into: 7)
        vault.lock()
        await expectError(.bootStateMismatch, saying: "recovery code brings") { try await vault.unlock() }
        await expectError(.recoveryRefused) { try await Vault.recover(with: old, in: store, storage: storage) }
        await expectError(.pinRequired) { try await Vault.recover(with: code, in: store, storage: storage) }
        await expectError(.unsupported) {
            try await Vault.recover(
                with: code, in: SoftwareKeyStore(supporting: .pin), storage: storage, authentication: .pin("2"))
        }
        let kept = try await Vault.recover(with: code, in: store, storage: storage, authentication: .pin("2")).status()
        #expect(try await kept.accessControl == AccessControl(requiresPIN: true, bootState: store.bootState(of: [7])))
        #expect(
            try await Vault.recover(with: code, in: store, storage: storage, dropping: .all).status()
                .accessControl == .unrestricted)
    }

    @Test func conditionsAreAddedAndOnlyDroppingTakesOneAway() async throws {
        let vault = try await Vault.create(in: store, storage: storage, authentication: .pin("1"))
        let code = try await vault.makeRecoveryCode()
        try await vault.rotate(newPIN: PIN("1"))
        try await vault.rotate(accessControl: .init(bootState: store.bootState(of: [7])))
        try await vault.rotate(accessControl: .unrestricted)
        _ = try await Vault.recover(
            with: code, in: store, storage: storage, accessControl: .init(bootState: store.bootState(of: [0])),
            authentication: .pin("1"))
        let both = try await store.bootState(of: [0, 7])
        #expect(try await vault.status().accessControl == AccessControl(requiresPIN: true, bootState: both))
        await expectError(.invalidInput, saying: "set and drop") {
            try await vault.rotate(dropping: .pin, newPIN: PIN("2"))
        }
        try await vault.rotate(dropping: .pin)
        #expect(try await vault.status().accessControl == AccessControl(bootState: both))
    }

    @Test func aFragileVaultNeedsACodeAndGetsOnlyOne() async throws {
        let bound = AccessControl(bootState: try await store.bootState(of: [7]))
        await expectError(.invalidInput, saying: "no recovery code") {
            try await Vault.create(in: store, storage: storage, accessControl: bound)
        }
        #expect(storage.load() == nil)
        let shown = Locked<[RecoveryCode]>([])
        let plan = RecoveryPlan.showingCode { code in shown.withLock { $0.append(code) } }
        let vault = try await Vault.create(in: store, storage: storage, accessControl: bound, recovery: plan)
        try await vault.rotate(recovery: plan)
        await expectError(.alreadyExists) { try await vault.makeRecoveryCode() }
        #expect(shown.withLock(\.count) == 1)
        try await vault.checkRecoveryCode(try #require(shown.withLock(\.first)))
    }

    @Test func recoveryCodesForgiveFormButNotTypos() async throws {
        let code = try await Vault.create(in: store, storage: storage).makeRecoveryCode()
        let text = try code.text
        let forms = [
            text.lowercased(), text.replacing("-", with: ""), text.replacing("-", with: " \u{2013}\r\n"),
            "hwkey recovery code: \(text) (keep safe)",
            text.replacing("0", with: "O").replacing("1", with: "l"),
        ]
        for form in forms { #expect(try RecoveryCode(parsing: form) == code) }
        for index in text.indices.dropFirst(5) where text[index] != "-" {
            await expectError(.invalidInput) {
                try RecoveryCode(
                    parsing: text.replacingCharacters(in: index...index, with: text[index] == "Z" ? "Y" : "Z"))
            }
        }
        await expectError(.newerVersion) { try RecoveryCode(parsing: "HWK2" + text.dropFirst(4)) }
    }

    @Test func aRecoveryCodeIsNeverPrinted() async throws {
        func printed(_ code: RecoveryCode) -> String {
            var text = "\(code) \(String(reflecting: code))"
            dump(code, to: &text)
            return text
        }
        let vault = try await Vault.create(in: store, storage: storage)
        let (first, second) = (try await vault.makeRecoveryCode(), try await vault.makeRecoveryCode(replacing: true))
        // In whatever spelling a code showed, two codes would differ.
        #expect(first != second && printed(first) == printed(second))
    }
}
