import FoundationEssentials
import HardwareKeys
import HardwareKeysCrypto
import HardwareKeysEncoding
import HardwareKeysSQLite

/// The items of a keychain, inside a transaction.
struct ItemTable {
    /// Even with secure_delete, SQLite leaves stale copies of cells behind when it rebalances pages. It never copies
    /// overflow pages, and zeroes them when freed, so `spacer` fills the part of a row that can be in a cell.
    static let pageSize = 512
    static let schema = """
        CREATE TABLE items (
            id BLOB NOT NULL UNIQUE, alias BLOB NOT NULL UNIQUE, spacer BLOB, salt BLOB, label BLOB, value BLOB)
        """
    private static let spacer = "zeroblob(\(pageSize - 35))"
    private static let columns = "id, alias, salt, label, value"

    static let damagedFile = HardwareKeyError(
        .decryptionFailed,
        "The keychain's file was changed or damaged, and was left as it is. Restore it from a backup.")

    let database: Database
    let cipher: ItemCipher

    func value(service: String, name: String) throws -> SecretBuffer? {
        try contents(service: service, name: name)?.value
    }

    func set(_ value: SecretBuffer, service: String, name: String) throws {
        try Limit.check(value.count, atMost: Limit.keychainValue, "The value")
        let now = Date()
        let created = try contents(service: service, name: name)?.item.created ?? now
        try insert(Keychain.Item(service: service, name: name, created: created, modified: now), value: value)
    }

    /// The item keeps its dates. False if there is none.
    func rename(_ name: String, to newName: String, service: String) throws -> Bool {
        guard let (item, value) = try contents(service: service, name: name) else { return false }
        try insert(
            Keychain.Item(service: service, name: newName, created: item.created, modified: item.modified), value: value
        )
        return try remove(service: service, name: name)
    }

    func remove(service: String, name: String) throws -> Bool {
        let address = try cipher.address(service: service, name: name)
        return try !run(
            "DELETE FROM items WHERE id = ? OR alias = ? RETURNING 1", [.bytes(address.id), .bytes(address.alias)]
        ).isEmpty
    }

    func items() throws -> [Keychain.Item] {
        try run("SELECT id, alias, salt, label FROM items").map { row in
            guard let item = try cipher.item(in: Self.row(row)) else { throw Self.damagedItem("An item") }
            return item
        }
    }

    func move(to newer: ItemTable, progress: (Int, Int) -> Void) throws {
        let rowIDs = try allRowIDs()
        for (done, rowID) in rowIDs.enumerated() {
            try Task.checkCancellation()
            guard let (item, value) = try contents(rowID: rowID) else { throw Self.damagedItem("An item") }
            try run("DELETE FROM items WHERE rowid = ?", [rowID])
            try newer.insert(item, value: value, rowID: rowID)
            progress(done + 1, rowIDs.count)
        }
    }

    func removeDamaged() throws -> Int {
        let damaged = try allRowIDs().filter { try contents(rowID: $0) == nil }
        for rowID in damaged { try run("DELETE FROM items WHERE rowid = ?", [rowID]) }
        return damaged.count
    }

    func damagedCount() throws -> Int { try allRowIDs().count { try contents(rowID: $0) == nil } }

    private func contents(service: String, name: String) throws -> (item: Keychain.Item, value: SecretBuffer)? {
        let address = try cipher.address(service: service, name: name)
        let rows = try run(
            "SELECT \(Self.columns) FROM items WHERE id = ? OR alias = ?", [.bytes(address.id), .bytes(address.alias)])
        guard let row = rows.first.map(Self.row) else { return nil }
        // An index can be edited too, so what it found is checked against what was asked.
        guard row.address.id == address.id, let contents = try cipher.contents(of: row) else {
            throw Self.damagedItem("The item \(name.quoted)")
        }
        return contents
    }

    private func contents(rowID: SQLValue) throws -> (item: Keychain.Item, value: SecretBuffer)? {
        try run("SELECT \(Self.columns) FROM items WHERE rowid = ?", [rowID]).first.flatMap {
            try cipher.contents(of: Self.row($0))
        }
    }

    private func insert(_ item: Keychain.Item, value: SecretBuffer, rowID: SQLValue = .null) throws {
        let row = try cipher.encrypt(item, value: value)
        try run(
            "INSERT OR REPLACE INTO items (rowid, spacer, \(Self.columns)) VALUES (?, \(Self.spacer), ?, ?, ?, ?, ?)",
            [rowID] + [row.address.id, row.address.alias, row.salt, row.label, row.value].map(SQLValue.bytes))
    }

    private func allRowIDs() throws -> [SQLValue] {
        try run("SELECT rowid FROM items").compactMap { $0.integer(0) }.map(SQLValue.integer)
    }

    /// If a caller swallowed the error that ended the transaction, its further changes must not commit one by one.
    @discardableResult
    private func run(_ sql: String, _ arguments: [SQLValue] = []) throws -> [SQLRow] {
        guard database.isInTransaction else {
            throw HardwareKeyError(.storageFailure, "An earlier error ended the transaction. Nothing was changed.")
        }
        return try database.rows(sql, arguments)
    }

    private static func row(_ row: SQLRow) -> ItemCipher.Row {
        let fields = (0..<5).map { row.bytes($0) ?? Data() }
        return ItemCipher.Row(
            address: .init(id: fields[0], alias: fields[1]), salt: fields[2], label: fields[3], value: fields[4])
    }

    static func damagedItem(_ subject: String) -> HardwareKeyError {
        HardwareKeyError(
            .decryptionFailed,
            "\(subject) in the keychain was changed or damaged. Restore the file from a backup, or remove what is damaged "
                + "(`removeDamagedItems()`).")
    }
}
