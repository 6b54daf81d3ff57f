import CHardwareKeysSQLite
package import FoundationEssentials
import Glibc
import HardwareKeysEncoding
import HardwareKeysErrors
package import HardwareKeysSystem

/// One connection to a SQLite file whose commits survive power loss. Not for two threads at once.
package final class Database {
    private var path: String
    private var connection: OpaquePointer?
    private var wait: Wait
    private var stamp: FileStamp?
    private var statements: [String: OpaquePointer] = [:]

    /// Makes the file, with mode 0600, if it is missing.
    ///
    /// - Parameter timeout: How long to wait while another process has it locked.
    package init(path: String, timeout: Duration) throws {
        self.path = path
        wait = Wait(for: "the database \(path.quoted), which another process has locked", timeout: timeout)
        if try !FileSystem.exists(path) {
            try FileSystem.makeFolder(FileSystem.folder(of: path))
            // Not open and close, which would drop the locks of this process's other connections to the file.
            if mknod(path, S_IFREG | 0o600, 0) != 0, errno != EEXIST { _ = try FileSystem.create(path, with: Data()) }
            Ownership.handOver(path)
        }
        stamp = FileStamp(path: path)
        // The prefix keeps a name such as ":memory:" or "file:x" from meaning anything else.
        let literalPath = path.utf8.first == UInt8(ascii: "/") ? path : "./" + path
        try check(sqlite3_open_v2(literalPath, &connection, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, nil))
        try check(
            sqlite3_busy_handler(
                connection,
                { database, tries in
                    guard let database else { return 0 }
                    return Unmanaged<Database>.fromOpaque(database).takeUnretainedValue().waitForLock(tries) ? 1 : 0
                }, Unmanaged.passUnretained(self).toOpaque()))
        try execute("PRAGMA trusted_schema = OFF; PRAGMA synchronous = EXTRA; PRAGMA secure_delete = ON")
    }

    /// A copy of a database's file, to be read.
    package static func copy(of contents: Blob, name: String) throws -> Database {
        var database: Database?
        if !contents.fitsInMemory {
            let file = try File.temporary { database = try Database(path: $0, timeout: .zero) }
            try contents.forEachPiece(file.write)
            database?.path = name
        }
        return try database ?? Database(contents: try contents.data(), name: name)
    }

    package static func inMemory() throws -> Database { try Database(inMemoryAs: "in memory") }

    private init(inMemoryAs name: String) throws {
        (path, wait) = (name, Wait(for: name, timeout: .zero))
        try check(sqlite3_open_v2(":memory:", &connection, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, nil))
    }

    private convenience init(contents: Data, name: String) throws {
        try self.init(inMemoryAs: name)
        guard let copy = sqlite3_malloc64(UInt64(max(1, contents.count)))?.assumingMemoryBound(to: UInt8.self) else {
            throw failure(SQLITE_NOMEM)
        }
        contents.copyBytes(to: copy, count: contents.count)
        // SQLite cannot use an image whose header asks for a write-ahead log.
        for versionByte in 18...19 where versionByte < contents.count && copy[versionByte] == 2 {
            copy[versionByte] = 1
        }
        let (size, flags) = (
            Int64(contents.count), UInt32(SQLITE_DESERIALIZE_FREEONCLOSE | SQLITE_DESERIALIZE_READONLY)
        )
        try check(sqlite3_deserialize(connection, "main", copy, size, size, flags))
        try execute("PRAGMA trusted_schema = OFF")
    }

    deinit {
        for statement in statements.values { _ = sqlite3_finalize(statement) }
        _ = sqlite3_close(connection)
    }

    /// False once the file has been deleted or replaced, which SQLite would not notice. Call it before a transaction.
    package func isCurrent() -> Bool {
        guard let now = FileStamp(path: path), now.isSameFile(as: stamp) else { return false }
        // A copy over the file may have the same change counter, which is all that SQLite compares.
        if now != stamp { _ = sqlite3_db_release_memory(connection) }
        stamp = now
        return true
    }

    package func execute(_ sql: String) throws { try check(sqlite3_exec(connection, sql, nil, nil, nil)) }

    /// Runs one statement, whose `?` placeholders take `arguments`.
    @discardableResult
    package func rows(_ sql: String, _ arguments: [SQLValue] = []) throws -> [SQLRow] {
        let statement = try prepared(sql)
        defer {
            _ = sqlite3_reset(statement)
            _ = sqlite3_clear_bindings(statement)
        }
        for (index, argument) in zip(Int32(1)..., arguments) {
            switch argument {
            case .null: break
            case .integer(let value): try check(sqlite3_bind_int64(statement, index, value))
            case .bytes(let data):
                try check(
                    data.withUnsafeBytes {
                        hwk_sqlite_bind_copy(statement, index, $0.baseAddress, UInt64($0.count))
                    })
            }
        }
        var rows: [SQLRow] = []
        while case let status = sqlite3_step(statement), status != SQLITE_DONE {
            guard status == SQLITE_ROW else { throw failure(status) }
            rows.append(SQLRow((0..<sqlite3_column_count(statement)).map { Self.value(statement, $0) }))
        }
        return rows
    }

    /// Commits if `body` returns, and rolls back if it throws.
    package func transaction<Value>(writing: Bool, _ body: () throws -> Value) throws -> Value {
        try rows(writing ? "BEGIN IMMEDIATE" : "BEGIN")
        return try committing(body) { try rows($0) }
    }

    /// Differs after each commit, and after the file is replaced. Call it in a transaction that has read something.
    package func revision() throws -> Data {
        var changeCounter = [UInt8](repeating: 0, count: 4)
        try check(hwk_sqlite_read(connection, &changeCounter, 4, 24))
        // If another tool has turned on the write-ahead log, a commit changes only that.
        let log = sqlite3_db_filename(connection, "main").map { String(cString: $0) + "-wal" }
        return Data(changeCounter) + [path, log].compactMap { $0.flatMap(FileStamp.init(path:))?.encoded }.joined()
    }

    /// The whole file as it is between two commits. A damaged one is an error. Nil if there is none.
    package static func snapshot(of path: String, timeout: Duration) throws -> Blob? {
        guard try FileSystem.exists(path) else { return nil }
        let database = try Database(path: path, timeout: timeout)
        return try database.transaction(writing: false) {
            guard try database.rows("PRAGMA integrity_check(1)").first?.bytes(0) == "ok".utf8Data else {
                throw database.failure(SQLITE_CORRUPT)
            }
            let byteCount = try database.number("PRAGMA page_count") * database.number("PRAGMA page_size")
            // SQLite's own backup would make equal databases differ in their counters. With a log, the file is not all there is.
            guard try database.rows("PRAGMA journal_mode").first?.bytes(0) != "wal".utf8Data else {
                return .memory(try database.serialized())
            }
            return try Blob { add in
                for offset in stride(from: 0, to: byteCount, by: 1 << 16) {
                    var piece = Data(count: Int(min(1 << 16, byteCount - offset)))
                    try database.check(
                        piece.withUnsafeMutableBytes {
                            hwk_sqlite_read(database.connection, $0.baseAddress, Int32($0.count), offset)
                        })
                    try add(piece)
                }
            }
        }
    }

    /// Gives the space of what was deleted back, once that is a quarter of the file. Call it between transactions.
    package func shrinkIfSparse() throws {
        let freePages = try number("PRAGMA freelist_count")
        guard freePages > 0, try freePages * number("PRAGMA page_size") >= 64 << 10,
            try freePages >= number("PRAGMA page_count") / 4
        else { return }
        try execute("VACUUM")
    }

    package func usedByteCount() throws -> Int64 {
        try (number("PRAGMA page_count") - number("PRAGMA freelist_count")) * number("PRAGMA page_size")
    }

    private func number(_ pragma: String) throws -> Int64 { try rows(pragma).first?.integer(0) ?? 0 }

    private func serialized() throws -> Data {
        var count: Int64 = 0
        guard let bytes = sqlite3_serialize(connection, "main", &count, 0) else { throw failure(SQLITE_NOMEM) }
        defer { sqlite3_free(bytes) }
        return Data(bytes: bytes, count: Int(count))
    }

    /// Whether the transaction is still open. SQLite rolls back by itself after errors such as a full disk.
    package var isInTransaction: Bool { sqlite3_get_autocommit(connection) == 0 }

    /// The version of the file's tables, or nil if it has none yet. Refuses another program's database, and a newer version of ours.
    package func schemaVersion(application: Int64, newest: Int64, name: String) throws -> Int64? {
        if try headerSays(application: application, version: newest) { return newest }
        let foundApplication = try rows("PRAGMA application_id").first?.integer(0)
        let foundVersion = try rows("PRAGMA user_version").first?.integer(0) ?? 0
        if foundApplication == application, foundVersion > newest {
            throw Failure.newerVersion(of: name, Int(foundVersion))
        }
        if foundApplication == application, foundVersion >= 1 { return foundVersion }
        guard foundApplication == 0, try rows("SELECT 1 FROM sqlite_master LIMIT 1").isEmpty else {
            throw Failure.storage("\(path.quoted) is not a \(name), and was left as it is. Check the path.")
        }
        return nil
    }

    /// Quicker than the pragmas, which SQLite compiles again each time. Call it first in a transaction.
    private func headerSays(application: Int64, version: Int64) throws -> Bool {
        try rows("SELECT 1 FROM sqlite_master LIMIT 1")  // Takes the lock, and rolls back what a crash left.
        var header = [UInt8](repeating: 0, count: 72)
        guard hwk_sqlite_read(connection, &header, 72, 0) == SQLITE_OK else { return false }
        // With a write-ahead log, a newer header could be in that.
        let hasNoLog = header[18] == 1
        return hasNoLog && Data(header[60..<64]) == Data(bigEndian: UInt32(clamping: version))
            && Data(header[68..<72]) == Data(bigEndian: UInt32(clamping: application))
    }

    private func waitForLock(_ triesSoFar: Int32) -> Bool {
        if triesSoFar == 0 { wait.restart() }
        guard wait.goesOn() else { return false }
        Wait.pause()
        return true
    }

    private func prepared(_ sql: String) throws -> OpaquePointer? {
        if let statement = statements[sql] { return statement }
        var statement: OpaquePointer?
        try check(sqlite3_prepare_v2(connection, sql, -1, &statement, nil))
        statements[sql] = statement
        return statement
    }

    private static func value(_ statement: OpaquePointer?, _ column: Int32) -> SQLValue {
        switch sqlite3_column_type(statement, column) {
        case SQLITE_NULL: return .null
        case SQLITE_INTEGER: return .integer(sqlite3_column_int64(statement, column))
        default:
            guard let bytes = sqlite3_column_blob(statement, column) else { return .bytes(Data()) }
            return .bytes(Data(bytes: bytes, count: Int(sqlite3_column_bytes(statement, column))))
        }
    }

    /// Whether `error` says that a database is damaged.
    package static func isDamage(_ error: any Error) -> Bool { error.errorNumber == SQLITE_CORRUPT }

    /// Whether `error` says that a file is no database, or that its very start is damaged.
    package static func isOtherFile(_ error: any Error) -> Bool { error.errorNumber == SQLITE_NOTADB }

    private func check(_ status: Int32) throws {
        guard status == SQLITE_OK else { throw failure(status) }
    }

    private func failure(_ status: Int32) -> any Error {
        if status & 0xff == SQLITE_BUSY { return wait.expiry(remedy: Wait.lockRemedy) }
        let remedy =
            switch status & 0xff {
            case SQLITE_FULL, SQLITE_IOERR: "Check that the disk has room. That file is as it was."
            case SQLITE_CORRUPT, SQLITE_NOTADB, SQLITE_ERROR: "Restore it from a backup."
            default: "Check that the file and its folder can be read and written."
            }
        let reason = sqlite3_errstr(status).map { String(cString: $0) } ?? "error \(status)"
        return Failure.storage(
            "Could not use the database \(path.quoted): \(reason). \(remedy)",
            status)
    }
}
