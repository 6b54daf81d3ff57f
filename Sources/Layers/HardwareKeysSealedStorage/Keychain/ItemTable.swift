import FoundationEssentials
import HardwareKeys
package import HardwareKeysCrypto
import HardwareKeysEncoding
import HardwareKeysSQLite

/// The items of a keychain, inside a transaction.
package struct ItemTable {
    /// Even with secure_delete, SQLite leaves stale copies of cells behind when it rebalances pages. It never copies
    /// overflow pages, and zeroes them when freed, so `spacer` fills the part of a row that can be in a cell.
    static let pageSize = 512
    private static let spacer = "zeroblob(\(pageSize - 35))"
    private static let columns = "id, alias, salt, label, value"

    static let damagedFile = HardwareKeyError(
        .decryptionFailed,
        "The keychain's file was changed or damaged, and was left as it is. Restore it from a backup.")

    let database: Database
    let cipher: ItemCipher
    /// Version 1 of the file has no table for previous values or attributes, and previous values have neither.
    let hasSideTables: Bool

    static func schema(of slot: ItemCipher.Slot) -> String {
        """
        CREATE TABLE \(name(of: slot)) (
            id BLOB NOT NULL UNIQUE, alias BLOB NOT NULL UNIQUE, spacer BLOB, salt BLOB, label BLOB, value BLOB)
        """
    }

    private static func name(of slot: ItemCipher.Slot) -> String { slot == .present ? "items" : "previous_items" }
    private var table: String { Self.name(of: cipher.slot) }

    /// For each item that has been replaced, the one value before.
    var previous: ItemTable? {
        guard hasSideTables else { return nil }
        var cipher = cipher
        cipher.slot = .previous
        return ItemTable(database: database, cipher: cipher, hasSideTables: false)
    }

    private var index: AttributeIndex? { hasSideTables ? AttributeIndex(database: database) : nil }

    func value(service: String, name: String) throws -> SecretBuffer? {
        try contents(service: service, name: name)?.value
    }

    /// - Parameter describe: Changes what is known of the item besides its value.
    package func set(_ value: SecretBuffer, service: String, name: String, describe: (inout Keychain.Item) -> Void)
        throws
    {
        try Limit.check(value.count, atMost: Limit.keychainValue, "The value")
        let now = Date()
        let old = try contents(service: service, name: name)
        var item = old?.item ?? Keychain.Item(service: service, name: name, created: now)
        (item.modified, item.mayHoldBytesAsJSON) = (now, false)
        describe(&item)
        _ = try item.encoded()  // Refused before anything changes, since the caller may go on after an error.
        // Setting the same value again, as provisioning does, must not push out the one before it.
        if let old, old.value != value { try previous?.insert(old.item, value: old.value) }
        if old == nil { try removePrevious(service: service, name: name) }
        try insert(item, value: value)
    }

    /// The item keeps its dates. False if there is none.
    func rename(_ name: String, to newName: String, service: String) throws -> Bool {
        guard case (var item, let value)? = try contents(service: service, name: name) else { return false }
        item.name = newName
        try insert(item, value: value)
        try removePrevious(service: service, name: newName)
        _ = try previous?.rename(name, to: newName, service: service)
        return try remove(service: service, name: name)
    }

    /// An item that has expired leaves one behind, which must not pass to the next of its name.
    private func removePrevious(service: String, name: String) throws {
        _ = try previous?.remove(service: service, name: name)
    }

    package func remove(service: String, name: String) throws -> Bool {
        try removePrevious(service: service, name: name)
        let address = try cipher.address(service: service, name: name)
        return try delete(where: "id = ? OR alias = ?", [.bytes(address.id), .bytes(address.alias)]) > 0
    }

    func items(includingExpired: Bool = false) throws -> [Keychain.Item] {
        try items(where: "true", []).filter { includingExpired || !$0.hasExpired }
    }

    package func items(in service: String, matching attributes: [String: String]) throws -> [Keychain.Item] {
        let tags = try attributes.map { try cipher.tag(service: service, attribute: $0) }
        let candidates =
            try tags.isEmpty
            ? items() : (index?.ids(withAll: tags) ?? []).flatMap { try items(where: "id = ?", [.bytes($0)]) }
        // The index can be edited, so what it found is checked against what was asked.
        return candidates.filter { $0.service.utf8.elementsEqual(service.utf8) && $0.has(attributes) && !$0.hasExpired }
    }

    func removeExpired() throws -> Int {
        // A damaged item must not stand in the way.
        let all = try run("SELECT id, alias, salt, label FROM \(table)").compactMap {
            try cipher.item(in: Self.row($0))
        }
        return try all.count { try $0.hasExpired && remove(service: $0.service, name: $0.name) }
    }

    func move(to newer: ItemTable, progress: (Int, Int) -> Void) throws {
        let rowIDs = try allRowIDs()
        for (done, rowID) in rowIDs.enumerated() {
            try Task.checkCancellation()
            guard let (item, value) = try contents(rowID: rowID) else { throw Self.damagedItem("An item") }
            try delete(where: "rowid = ?", [rowID])
            try newer.insert(item, value: value, rowID: rowID)
            progress(done + 1, rowIDs.count)
        }
        if let previous, let newer = newer.previous { try previous.move(to: newer) { _, _ in } }
    }

    func removeDamaged() throws -> Int {
        let damaged = try allRowIDs().filter { try contents(rowID: $0) == nil }
        for rowID in damaged { try delete(where: "rowid = ?", [rowID]) }
        return damaged.count + (try previous?.removeDamaged() ?? 0)
    }

    package func count() throws -> Int { Int(try run("SELECT count(*) FROM \(table)").first?.integer(0) ?? 0) }

    func removeAll() throws -> Int { try run("DELETE FROM \(table) RETURNING 1").count }

    func damagedCount() throws -> Int {
        try allRowIDs().count { try contents(rowID: $0) == nil } + (previous?.damagedCount() ?? 0)
    }

    /// Nil also for one that has expired.
    package func contents(service: String, name: String) throws -> (item: Keychain.Item, value: SecretBuffer)? {
        let address = try cipher.address(service: service, name: name)
        let rows = try run(
            "SELECT \(Self.columns) FROM \(table) WHERE id = ? OR alias = ?",
            [.bytes(address.id), .bytes(address.alias)])
        guard let row = rows.first.map(Self.row) else { return nil }
        // An index can be edited too, so what it found is checked against what was asked.
        guard row.address.id == address.id, let contents = try cipher.contents(of: row) else {
            throw Self.damagedItem("The item \(name.quoted)")
        }
        return contents.item.hasExpired ? nil : contents
    }

    private func contents(rowID: SQLValue) throws -> (item: Keychain.Item, value: SecretBuffer)? {
        try run("SELECT \(Self.columns) FROM \(table) WHERE rowid = ?", [rowID]).first.flatMap {
            try cipher.contents(of: Self.row($0))
        }
    }

    private func insert(_ item: Keychain.Item, value: SecretBuffer, rowID: SQLValue = .null) throws {
        let row = try cipher.encrypt(item, value: value)
        try run(
            "INSERT OR REPLACE INTO \(table) (rowid, spacer, \(Self.columns)) VALUES (?, \(Self.spacer), ?, ?, ?, ?, ?)",
            [rowID] + [row.address.id, row.address.alias, row.salt, row.label, row.value].map(SQLValue.bytes))
        try index?.set(
            try item.attributes.map { try cipher.tag(service: item.service, attribute: $0) }, of: row.address.id)
    }

    private func items(where condition: String, _ arguments: [SQLValue]) throws -> [Keychain.Item] {
        try run("SELECT id, alias, salt, label FROM \(table) WHERE \(condition)", arguments).map { row in
            guard let item = try cipher.item(in: Self.row(row)) else { throw Self.damagedItem("An item") }
            return item
        }
    }

    @discardableResult
    private func delete(where condition: String, _ arguments: [SQLValue]) throws -> Int {
        let deleted = try run("DELETE FROM \(table) WHERE \(condition) RETURNING id", arguments)
        for id in deleted.compactMap({ $0.bytes(0) }) { try index?.set([], of: id) }
        return deleted.count
    }

    private func allRowIDs() throws -> [SQLValue] {
        try run("SELECT rowid FROM \(table)").compactMap { $0.integer(0) }.map(SQLValue.integer)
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
            advising:
                "\(subject) in the keychain was changed or damaged. Restore the file from a backup, or remove what is damaged "
                + "(\(step: .removeDamagedItems)).")
    }
}
