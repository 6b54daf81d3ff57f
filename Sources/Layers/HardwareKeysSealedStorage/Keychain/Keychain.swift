public import FoundationEssentials
public import HardwareKeys
import HardwareKeysEncoding
import HardwareKeysSystem

/// Named secrets in one SQLite file, encrypted by a vault. Many tasks and processes can use it at once.
///
/// The file shows neither names nor values. `Data` and `[UInt8]` are stored as they are, a `String` as UTF-8 and any other value as JSON.
/// A missing item is nil; an item that cannot be decrypted is an error.
public struct Keychain: Sendable {
    /// The state of a keychain at one moment. Compare two to learn whether anything has changed between them.
    public struct Revision: Sendable, Hashable, Codable {
        private let token: Data

        fileprivate init(_ token: Data) { self.token = token }
    }

    /// The service whose items this value reads and writes.
    public let service: String
    private let vault: Vault
    private let file: KeychainFile

    /// Uses the keychain at `file`, which is made with mode 0600 on the first change.
    ///
    /// - Parameters:
    ///   - file: The SQLite file.
    ///   - service: Groups items, so that several programs can share the file. It is no barrier between them.
    ///   - vault: Holds the keys.
    public init(at file: URL, service: String = "default", vault: Vault) async throws {
        try await self.init(at: file, service: service, vault: vault, timeout: Wait.usualTimeout)
    }

    package init(at file: URL, service: String, vault: Vault, timeout: Duration) async throws {
        try Limit.checkName(service, "service")
        self.service = service
        self.vault = vault
        self.file = KeychainFile(path: file.filePath, timeout: timeout)
        _ = try await self.file.inTurn { try $0.revision() }  // Refuses what is no keychain of ours.
    }

    /// Stores up to 16 MiB under `name`. It is on the disk when this returns.
    ///
    /// The value that it replaces is kept, for ``previousSecretBytes(for:)``. An empty value is refused unless you allow it.
    /// The item keeps its label and attributes unless you give new ones. An expiry is for this value alone.
    public func set(
        _ value: some Encodable, for name: String, label: String? = nil, attributes: [String: String]? = nil,
        expiry: Date? = nil, allowingEmpty: Bool = false
    ) async throws {
        try await set(
            SecretBytes(try ValueCoding.encode(item: value)), for: name, label: label, attributes: attributes,
            expiry: expiry, allowingEmpty: allowingEmpty)
    }

    /// Stores the bytes as they are, and leaves no copy of them that is not wiped.
    public func set(
        _ value: SecretBytes, for name: String, label: String? = nil, attributes: [String: String]? = nil,
        expiry: Date? = nil, allowingEmpty: Bool = false
    ) async throws {
        try await update {
            try $0.set(
                value, for: name, label: label, attributes: attributes, expiry: expiry, allowingEmpty: allowingEmpty)
        }
    }

    /// The bytes stored under `name`.
    public func data(for name: String) async throws -> Data? { try await secretBytes(for: name)?.unprotectedData }

    /// The bytes stored under `name`, in memory that is wiped.
    public func secretBytes(for name: String) async throws -> SecretBytes? {
        try await contents(of: name)?.value
    }

    /// The bytes that were stored under `name` before its last change. Nil if it has had only one value.
    public func previousSecretBytes(for name: String) async throws -> SecretBytes? {
        try Limit.checkName(name, "name")
        return try await access(.read) { try $0?.previous?.value(service: service, name: name) }.map(
            SecretBytes.init(buffer:))
    }

    /// The text stored under `name`.
    public func string(for name: String) async throws -> String? { try await value(String.self, for: name) }

    /// The value stored under `name`.
    public func value<Value: Decodable>(_ type: Value.Type, for name: String) async throws -> Value? {
        try await contents(of: name).map { try ValueCoding.decode(type, from: $0.value.unprotectedData, of: $0.item) }
    }

    package func contents(of name: String) async throws -> (item: Item, value: SecretBytes)? {
        try Limit.checkName(name, "name")
        return try await access(.read) {
            try $0?.contents(service: service, name: name).map { ($0.item, SecretBytes(buffer: $0.value)) }
        }
    }

    /// Whether there is an item of this name.
    public func contains(_ name: String) async throws -> Bool { try await secretBytes(for: name) != nil }

    /// Removes an item, even a damaged one, and its previous value.
    ///
    /// - Returns: Whether there was one.
    @discardableResult
    public func remove(_ name: String) async throws -> Bool {
        try Limit.checkName(name, "name")
        return try await access(.remove) { try $0?.remove(service: service, name: name) ?? false }
    }

    /// Removes all of this service's items at once.
    public func removeAll() async throws {
        try await access(.remove) { table in
            for item in try table?.items(includingExpired: true) ?? []
            where item.service.utf8.elementsEqual(service.utf8) {
                _ = try table?.remove(service: service, name: item.name)
            }
        }
    }

    /// This service's items, sorted by name.
    public func items() async throws -> [Item] { try await items(matching: [:]) }

    /// This service's items that have all of these attributes, sorted by name. An index makes it as quick among many as among few.
    public func items(matching attributes: [String: String]) async throws -> [Item] {
        try await access(.read) { try $0?.items(in: service, matching: attributes) ?? [] }.sorted {
            $0.name.utf8.lexicographicallyPrecedes($1.name.utf8)
        }
    }

    /// This service's names and values as they are at one moment, sorted by name.
    package func allSecrets() async throws -> [(name: String, value: SecretBytes)] {
        try await secrets(ofAllServices: false).map { ($0.item.name, $0.value) }
    }

    func secrets(ofAllServices: Bool) async throws -> [(item: Item, value: SecretBytes)] {
        try await access(.read) { table in
            let items = try table?.items().filter { ofAllServices || $0.service.utf8.elementsEqual(service.utf8) } ?? []
            return try items.sorted { $0.name.utf8.lexicographicallyPrecedes($1.name.utf8) }.compactMap { item in
                try table?.value(service: item.service, name: item.name).map { (item, SecretBytes(buffer: $0)) }
            }
        }
    }

    /// Every item in the file, sorted by service and name.
    package func itemsOfAllServices() async throws -> [Item] {
        try await access(.read) { try $0?.items() ?? [] }
            .map { (key: Array($0.service.utf8) + [0] + $0.name.utf8, item: $0) }
            .sorted { $0.key.lexicographicallyPrecedes($1.key) }.map(\.item)
    }

    /// Makes several changes, all or none, with no other writer in between.
    @discardableResult
    public func update<Value: Sendable>(_ body: @Sendable (borrowing Transaction) throws -> Value) async throws -> Value
    {
        try await write { try body(Transaction(table: $0, service: service)) }
    }

    /// The keychain's present revision. This needs no hardware, decrypts nothing and does not unlock the vault.
    ///
    /// It differs after any change by any process to any service, and after the file is replaced. Take it before you read
    /// what you will cache.
    public func revision() async throws -> Revision { Revision(try await file.inTurn { try $0.revision() }) }

    /// Whether ``revision()`` is no longer `earlier`.
    public func hasChanged(since earlier: Revision) async throws -> Bool { try await revision() != earlier }

    /// Deletes a keychain's file, with the items of all services. It needs no vault, and there is no way back.
    ///
    /// A file that does not look like a keychain is refused.
    ///
    /// - Returns: Whether there was one.
    @discardableResult
    public static func delete(at file: URL) async throws -> Bool {
        try await delete(at: file, isSurelyKeychain: false, timeout: Wait.usualTimeout)
    }

    @discardableResult
    package static func delete(at file: URL, isSurelyKeychain: Bool, timeout: Duration) async throws -> Bool {
        try await KeychainFile(path: file.filePath, timeout: timeout).inTurn {
            try $0.delete(isSurelyKeychain: isSurelyKeychain)
        }
    }

    /// Moves every item to the vault's newest data key, all or none.
    ///
    /// - Parameter progress: Gets the number of items done, and the total.
    public func reencrypt(progress: @escaping @Sendable (Int, Int) -> Void = { _, _ in }) async throws {
        guard try await file.inTurn({ try $0.exists() }) else { return }
        try await access(.write(progress)) { _ in }
    }

    /// Removes the items, of any service, that cannot be decrypted. They would block listing and re-encrypting.
    ///
    /// - Returns: How many there were.
    @discardableResult
    public func removeDamagedItems() async throws -> Int { try await access(.remove) { try $0?.removeDamaged() ?? 0 } }

    /// Removes the previous values of all services' items, and the items that have expired.
    ///
    /// - Returns: How many there were.
    @discardableResult
    public func removePreviousValues() async throws -> Int {
        try await access(.remove) { try ($0?.previous?.removeAll() ?? 0) + ($0?.removeExpired() ?? 0) }
    }

    /// Returns if the file is whole and belongs to the vault. It changes nothing, and does not unlock the vault.
    ///
    /// While the vault is unlocked, every item is checked too.
    public func checkUsable() async throws {
        guard let needed = try await file.inTurn({ try $0.checkStructure() }) else { return }
        let record = try VaultRecord(parsing: try await vault.loadRecord())
        try needed.checkIsHeld(by: record.vaultID, upTo: record.generation)
        guard let keyring = vault.session.use()?.keyring, keyring.holds(needed.generation, of: needed.vaultID) else {
            return
        }
        let damaged = try await file.transaction(.read, keyring: keyring) { try $0?.damagedCount() ?? 0 }
        guard damaged == 0 else { throw ItemTable.damagedItem("An item") }
    }

    /// `body` gets nil when nothing has been stored yet.
    package func read<Value: Sendable>(_ body: @Sendable (ItemTable?) throws -> Value) async throws -> Value {
        try await access(.read, body)
    }

    /// For this package's own changes. Swift 6.3's optimizer crashes when it specializes `update`.
    package func write<Value: Sendable>(_ body: @Sendable (ItemTable) throws -> Value) async throws -> Value {
        try await access(.write { _, _ in }) { table in
            guard let table else { throw ItemTable.damagedFile }
            return try body(table)
        }
    }

    private func access<Value: Sendable>(
        _ mode: KeychainFile.Mode, _ body: @Sendable (ItemTable?) throws -> Value
    ) async throws -> Value {
        try await vault.store.observing(mode.changesFile ? "keychain.write" : "keychain.read") {
            try await unlockingIfNeeded(mode, body)
        }
    }

    private func unlockingIfNeeded<Value: Sendable>(
        _ mode: KeychainFile.Mode, _ body: @Sendable (ItemTable?) throws -> Value
    ) async throws -> Value {
        // A write always reads the vault's record, so that nothing is stored under a key that the record lacks.
        var keyring: (any DataKeys)?
        switch mode {
        case .write: keyring = try await vault.dataKeys()
        case .read, .remove: keyring = vault.session.use()?.keyring
        }
        while true {
            do {
                return try await file.transaction(mode, keyring: keyring, body)
            } catch let needed as KeychainFile.KeyNeeded {
                let newest = try await vault.dataKeys()
                try needed.checkIsHeld(by: newest.vaultID, upTo: newest.generation)
                keyring = newest
            }
        }
    }
}

extension Limit {
    package static let keychainValue = 16 << 20
}
