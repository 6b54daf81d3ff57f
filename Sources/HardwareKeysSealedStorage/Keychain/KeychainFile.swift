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

    private static let applicationID: Int64 = 0x4857_4b43  // "HWKC"
    private static let version: Int64 = 1

    private nonisolated let executor = QueueExecutor(label: "hwkey.keychain")
    nonisolated var unownedExecutor: UnownedSerialExecutor { executor.asUnownedSerialExecutor() }

    private let line = Gate()
    private let path: String
    private let timeout: Duration
    private var database: Database?
    /// The header row as it was when its proof last checked out.
    private var verifiedHeader: [Data] = []

    init(path: String, timeout: Duration) {
        self.path = path
        self.timeout = timeout
    }

    func exists() throws -> Bool { try FileSystem.exists(path) }

    func checkFormat() throws {
        guard try exists() else { return }
        let database = try connect()
        _ = try database.transaction(writing: false) { try hasSchema(database) }
    }

    /// Empty while nothing has been stored.
    func revision() throws -> Data {
        dropStaleConnection()
        guard try exists() else { return Data() }
        let database = try connect()
        return try database.transaction(writing: false) { try hasSchema(database) ? try database.revision() : Data() }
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
            _ = try hasSchema(try connect())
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
        dropStaleConnection()
        guard try exists() else { return nil }
        let database = try connect()
        return try database.transaction(writing: false) {
            guard try hasSchema(database) else { return nil }
            guard try database.rows("PRAGMA integrity_check(1)").first?.bytes(0) == "ok".utf8Data else {
                throw ItemTable.damagedFile
            }
            let header = try readHeader(database)
            return KeyNeeded(vaultID: header.vaultID, generation: header.generation)
        }
    }

    /// `body` gets nil when nothing has been stored yet.
    nonisolated func transaction<Value: Sendable>(
        _ mode: Mode, keyring: Keyring?, _ body: @Sendable (ItemTable?) throws -> Value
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
        return try executor.unlessOverdue(after: timeout, queuedAt: queuedAt) { try body(self) }
    }

    private func perform<Value>(_ mode: Mode, _ keyring: Keyring?, _ body: (ItemTable?) throws -> Value) throws -> Value
    {
        dropStaleConnection()
        guard try database != nil || mode.makesFile || exists() else { return try body(nil) }
        do {
            let database = try connect()
            return try database.transaction(writing: mode.changesFile) {
                let table = try hasSchema(database) ? try openTable(database, keyring) : nil
                guard case .write(let progress) = mode, let keyring else { return try body(table) }
                guard let table else { return try body(try createTable(database, keyring)) }
                guard table.cipher.generation != keyring.generation else { return try body(table) }
                let newest = try stamp(database, keyring)
                try table.move(to: newest, progress: progress)
                return try body(newest)
            }
        } catch  where error.hardwareKeyCode == .storageFailure {
            database = nil
            throw error
        }
    }

    private func dropStaleConnection() {
        if database?.isCurrent() == false { database = nil }
    }

    private func connect() throws -> Database {
        if let database { return database }
        let opened = try Database(path: path, timeout: timeout)
        try opened.execute("PRAGMA page_size = \(ItemTable.pageSize)")  // Only a new file takes it.
        database = opened
        return opened
    }

    private func hasSchema(_ database: Database) throws -> Bool {
        try database.hasSchema(application: Self.applicationID, version: Self.version, name: "keychain")
    }

    private func readHeader(_ database: Database) throws -> (vaultID: Data, generation: UInt32, proof: Data) {
        guard let row = try database.rows("SELECT vault, generation, proof FROM keychain").first,
            let vaultID = row.bytes(0),
            let generation = row.integer(1).flatMap(UInt32.init(exactly:)), let proof = row.bytes(2)
        else { throw ItemTable.damagedFile }
        return (vaultID, generation, proof)
    }

    private func openTable(_ database: Database, _ keyring: Keyring?) throws -> ItemTable {
        let (vaultID, generation, proof) = try readHeader(database)
        guard let keyring, keyring.holds(generation, of: vaultID) else {
            throw KeyNeeded(vaultID: vaultID, generation: generation)
        }
        let cipher = ItemCipher(keyring: keyring, generation: generation)
        // With a wrong generation, every item would merely seem to be missing.
        let header = [vaultID, Data(bigEndian: generation), proof]
        guard try header == verifiedHeader || cipher.proof() == SecretBuffer(proof) else { throw ItemTable.damagedFile }
        verifiedHeader = header
        return ItemTable(database: database, cipher: cipher)
    }

    private func createTable(_ database: Database, _ keyring: Keyring) throws -> ItemTable {
        try database.execute(
            """
            PRAGMA application_id = \(Self.applicationID); PRAGMA user_version = \(Self.version);
            CREATE TABLE keychain (vault BLOB NOT NULL, generation INTEGER NOT NULL, proof BLOB NOT NULL);
            \(ItemTable.schema)
            """)
        return try stamp(database, keyring)
    }

    /// Records that the items are under the newest key.
    private func stamp(_ database: Database, _ keyring: Keyring) throws -> ItemTable {
        let cipher = ItemCipher(keyring: keyring, generation: keyring.generation)
        try database.rows("DELETE FROM keychain")
        try database.rows(
            "INSERT INTO keychain VALUES (?, ?, ?)",
            [.bytes(keyring.vaultID), .integer(Int64(keyring.generation)), .bytes(try cipher.proof().exposed)])
        return ItemTable(database: database, cipher: cipher)
    }
}
