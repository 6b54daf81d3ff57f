import FoundationEssentials
import HardwareKeys
import HardwareKeysCrypto
import HardwareKeysEncoding
import HardwareKeysSQLite
import HardwareKeysSystem

/// The keychain's database, on a thread of its own.
actor KeychainFile {
    enum Mode {
        case read
        case remove
        /// Makes the file if need be, and first moves it to the newest data key.
        case write(@Sendable (_ done: Int, _ total: Int) -> Void)

        var changesFile: Bool {
            switch self {
            case .read: false
            case .remove, .write: true
            }
        }

        var makesFile: Bool {
            switch self {
            case .read, .remove: false
            case .write: true
            }
        }
    }

    /// The file is under a key that the keyring given lacks.
    struct KeyNeeded: Error {
        let vaultID: Data
        let generation: UInt32

        /// Throws unless the vault, at its newest generation, has that key.
        func checkIsHeld(by vaultID: Data, upTo newest: UInt32) throws {
            guard vaultID == self.vaultID else {
                throw HardwareKeyError(
                    .decryptionFailed,
                    "The keychain belongs to another vault, and was left as it is. Restore that vault's record.")
            }
            guard generation >= 1, generation <= newest else {
                throw HardwareKeyError(
                    .decryptionFailed, "The keychain is newer than the vault's record. Restore the newest record.")
            }
        }
    }

    private nonisolated let executor = QueueExecutor(label: "hwkey.keychain")
    nonisolated var unownedExecutor: UnownedSerialExecutor { executor.asUnownedSerialExecutor() }

    private let line = Gate()
    private let path: String
    private let timeout: Duration
    private var database: Database?
    private var verifiedHeader: KeychainSchema.Header?

    init(path: String, timeout: Duration) {
        self.path = path
        self.timeout = timeout
    }

    func exists() throws -> Bool { try FileSystem.exists(path) }

    /// Empty while nothing has been stored.
    func revision() throws -> Data {
        guard try exists() else { return Data() }
        let database = try connect()
        return try database.transaction(writing: false) {
            try KeychainSchema(in: database)?.database.revision() ?? Data()
        }
    }

    /// Waits for those who are using the file. One that is damaged goes too, but not one of a newer release or
    /// of another program.
    ///
    /// - Parameter isSurelyKeychain: Whether a file that is no database at all goes too.
    func delete(isSurelyKeychain: Bool) throws -> Bool {
        guard try exists() else { return false }
        defer { database = nil }
        do {
            try connect().execute("BEGIN EXCLUSIVE")
            _ = try KeychainSchema(in: try connect())
        } catch  where Database.isOtherFile(error) {
            guard isSurelyKeychain else {
                throw HardwareKeyError(
                    .storageFailure,
                    "\(path.quoted) does not look like a keychain, and was left as it is. Check the path, or remove it yourself."
                )
            }
        } catch  where Database.isDamage(error) {}
        try Task.checkCancellation()
        let file = FileSystem.resolved(path)
        // A journal that stayed would be played into the next keychain of this name.
        for name in [file, file + "-journal", path] { try FileSystem.remove(name) }
        return true
    }

    /// Checks all that needs no key. Returns the key that the items are under, or nil if nothing has been stored.
    func checkStructure() throws -> KeyNeeded? {
        guard try exists() else { return nil }
        let database = try connect()
        return try database.transaction(writing: false) {
            try KeychainSchema(in: database)?.checkStructure()
        }
    }

    /// `body` gets nil when nothing has been stored yet.
    nonisolated func transaction<Value: Sendable>(
        _ mode: Mode, keyring: (any DataKeys)?, _ body: @Sendable (ItemTable?) throws -> Value
    ) async throws -> Value {
        try await inTurn { try $0.perform(mode, keyring, body) }
    }

    /// A task can leave this line when it is cancelled, and could not leave the actor's own.
    nonisolated func inTurn<Value: Sendable>(_ body: @Sendable (isolated KeychainFile) throws -> Value) async throws
        -> Value
    {
        let queuedAt = ContinuousClock.now
        return try await line.pass { try await run(queuedAt: queuedAt, body) }
    }

    private func run<Value>(queuedAt: ContinuousClock.Instant, _ body: (isolated KeychainFile) throws -> Value) throws
        -> Value
    {
        try Task.checkCancellation()
        return try executor.unlessOverdue(after: timeout, queuedAt: queuedAt) {
            if database?.isCurrent() == false { database = nil }
            return try body(self)
        }
    }

    private func perform<Value>(_ mode: Mode, _ keyring: (any DataKeys)?, _ body: (ItemTable?) throws -> Value) throws
        -> Value
    {
        guard try database != nil || mode.makesFile || exists() else { return try body(nil) }
        do {
            let database = try connect()
            // The change stands even if there is no room to rebuild the file. The next one tries again.
            var hasChanged = false
            defer { if hasChanged { try? database.shrinkIfSparse() } }
            let value = try database.transaction(writing: mode.changesFile) {
                var schema = try KeychainSchema(in: database)
                if mode.makesFile { try schema?.upgrade() }
                let table = try schema?.openTable(with: keyring, verified: &verifiedHeader)
                guard case .write(let progress) = mode, let keyring else { return try body(table) }
                guard let schema, let table else {
                    return try body(try KeychainSchema(creatingIn: database).stamp(keyring))
                }
                guard table.cipher.generation != keyring.generation else { return try body(table) }
                let newest = try schema.stamp(keyring)
                try table.move(to: newest, progress: progress)
                return try body(newest)
            }
            hasChanged = mode.changesFile
            return value
        } catch  where error.hardwareKeyCode == .storageFailure {
            database = nil
            throw error
        }
    }

    private func connect() throws -> Database {
        if let database { return database }
        let opened = try Database(path: path, timeout: timeout)
        try opened.execute("PRAGMA page_size = \(ItemTable.pageSize)")  // Only a new file takes it.
        database = opened
        return opened
    }
}
