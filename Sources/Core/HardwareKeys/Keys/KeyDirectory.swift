public import FoundationEssentials
import HardwareKeysEncoding
import HardwareKeysSystem

/// Keys kept under names, one file each, in a folder that many processes can share.
///
/// A name is any text of 1 to 255 bytes and is never read as a path. Names are compared byte by byte.
public struct KeyDirectory: Sendable {
    package let files: KeyFiles
    package let store: any HardwareKeyStore
    package let authentication: AuthenticationContext

    /// Uses `folder`, which is made with mode 0700 when the first key is created.
    public init(at folder: URL, store: any HardwareKeyStore, authentication: AuthenticationContext = .automatic) {
        self.init(at: folder, store: store, authentication: authentication, timeout: Wait.usualTimeout)
    }

    package init(at folder: URL, store: any HardwareKeyStore, authentication: AuthenticationContext, timeout: Duration)
    {
        files = KeyFiles(folder: folder.filePath, timeout: timeout)
        self.store = store
        self.authentication = authentication
    }

    /// The names of all keys, sorted.
    public func names() async throws -> [String] { try await offload { try files.names() } }

    /// The key of this name, or nil if there is none. A key that cannot be read is an error.
    ///
    /// A key that lacks some of `accessControl` is refused, so that nobody can swap in a weaker one. So is one of
    /// another `origin`, if you give that: ask for `generated` to be sure that there is no other copy.
    public func key(
        named name: String, requiring accessControl: AccessControl = .unrestricted, origin: KeyOrigin? = nil
    ) async throws -> HardwareKey? {
        try await storedKey(named: name, requiring: accessControl, origin: origin).map(HardwareKey.init)
    }

    package func storedKey(
        named name: String, requiring accessControl: AccessControl = .unrestricted, origin: KeyOrigin? = nil
    ) async throws -> StoredKey? {
        let key = try await offload { try files.read(name).map { try restore($0, name: name) } }
        try key?.accessControl.require(accessControl, of: "key \(name.quoted)")
        if let origin { try key?.require(origin) }
        return key
    }

    /// The key of this name, created if there is none. Racing tasks and processes all get the same key.
    ///
    /// An existing key that lacks some of the usage or access control in `options` is refused, and so is an imported one.
    public func key(named name: String, creatingWith options: KeyOptions) async throws -> HardwareKey {
        try HardwareKey(try await findOrCreateKey(named: name, options: options.checked(for: .p256)).key)
    }

    package func findOrCreateKey(named name: String, options: KeyOptions) async throws -> (
        key: StoredKey, isNew: Bool
    ) {
        guard let key = try await storedKey(named: name, requiring: options.accessControl) else {
            do {
                return (try await createStoredKey(named: name, options: options), true)
            } catch  where error.hardwareKeyCode == .alreadyExists {
                return try await findOrCreateKey(named: name, options: options)
            }
        }
        for usage in [KeyUsage.signing, .agreement, .mac, .derivation] where options.usage.contains(usage) {
            try key.require(usage)
        }
        try key.require(options.algorithm)
        try key.require(.generated)
        return (key, false)
    }

    /// Creates a key under a name that is not yet taken.
    @discardableResult
    public func createKey(named name: String, options: KeyOptions = KeyOptions()) async throws -> HardwareKey {
        try HardwareKey(try await createStoredKey(named: name, options: options.checked(for: .p256)))
    }

    package func createStoredKey(named name: String, options: KeyOptions, from existing: ExistingKey? = nil)
        async throws -> StoredKey
    {
        try await addNewKey(named: name, existing == nil ? "createKey" : "importKey") {
            try await StoredKey.create(in: store, options, from: existing, name: name, authentication: authentication)
                .key
        }
    }

    package func acceptParcel(_ parcel: Data, named name: String) async throws -> StoredKey {
        try await addNewKey(named: name, "acceptParcel") {
            try await StoredKey.accept(parcel, into: store, name: name, authentication: authentication)
        }
    }

    /// Nothing is made for a name that is taken.
    private func addNewKey(named name: String, _ operation: String, _ make: () async throws -> StoredKey) async throws
        -> StoredKey
    {
        try await store.observing(operation, keyName: name) {
            guard try await offload({ try !files.contains(name) }) else { throw Self.taken(name) }
            return try await addOrDiscard(try await make(), named: name)
        }
    }

    /// Keeps a key that has just been made.
    @discardableResult
    package func addOrDiscard(_ key: StoredKey, named name: String) async throws -> StoredKey {
        do {
            return try await add(key, named: name)
        } catch {
            // A failure of the disk may come after the file is in place.
            let isStored = try? await ignoringCancellation { try files.read(name) == key.dataRepresentation }
            if isStored != true { await key.discard() }
            throw error
        }
    }

    /// Keeps an existing key under a name that is not yet taken.
    @discardableResult
    public func add(_ key: HardwareKey, named name: String) async throws -> HardwareKey {
        try HardwareKey(try await add(key.stored, named: name))
    }

    func add(_ key: StoredKey, named name: String) async throws -> StoredKey {
        let named = try restore(key.dataRepresentation, name: name)
        guard try await offload({ try files.create(name, key.dataRepresentation) }) else { throw Self.taken(name) }
        return named
    }

    /// Gives a key, with its certificates, a name that is not yet taken. It needs no hardware and no PIN.
    public func renameKey(named name: String, to newName: String) async throws {
        switch try await offload({ try files.rename(name, to: newName) }) {
        case .done: return
        case .missing: throw missing(name)
        case .taken: throw Self.taken(newName)
        }
    }

    /// Tells the store, and deletes the key's file, with any former keys. Unless the key is revocable, copies of the file still work.
    ///
    /// A damaged file is deleted too. One that cannot be opened, or is of a later release, stays: it may be needed to revoke its key.
    ///
    /// - Parameters:
    ///   - name: The key's name.
    ///   - evenIfOffered: Otherwise a key that other programs use through PKCS #11 is refused.
    /// - Returns: Whether there was such a key.
    @discardableResult
    public func deleteKey(named name: String, evenIfOffered: Bool = false) async throws -> Bool {
        if !evenIfOffered { try await checkIsNotOffered(name) }
        // A damaged file names no key to the store, but can still be deleted.
        let versions = try await offload {
            try unlessDamaged { try files.file(name).map(KeyVersions.init(parsing:)) }
        }
        try await free(versions?.all.map(\.wrapped) ?? [], named: name)
        // The store may have destroyed the key, so its file must follow.
        return try await ignoringCancellation { try await offload { try files.delete(name) } }
    }

    package func checkIsNotOffered(_ name: String) async throws {
        guard try await offload({ try files.contains(name) && files.isOffered(name) }) else { return }
        throw HardwareKeyError(
            .invalidInput,
            advising:
                "Other programs may be using the key \(name.quoted) through PKCS #11, so it was not deleted. First use \(step: .removePKCS11Token)."
        )
    }

    /// Gives a key and its former keys another PIN, all at once or not at all. Copies of the old file go on working with the old PIN.
    ///
    /// - Parameters:
    ///   - name: The key's name.
    ///   - newPIN: When nil, the authentication context is asked for one.
    @discardableResult
    public func changePIN(ofKeyNamed name: String, to newPIN: PIN? = nil) async throws -> HardwareKey {
        try HardwareKey(try await changePIN(of: requiredKey(named: name).stored, named: name, to: newPIN))
    }

    package func changePIN(of old: StoredKey, named name: String, to newPIN: PIN?) async throws -> StoredKey {
        guard let (file, versions) = try await versions(named: name), versions.present.wrapped == old.dataRepresentation
        else {
            throw Self.changedMeanwhile(old)
        }
        var (context, newPIN) = (old.authentication, newPIN)
        // Nobody should be asked again for each of the name's keys.
        if versions.all.count > 1, let pin = try await old.askPIN(to: "change its PIN") {
            context = context.presenting(pin)
            try await old.authenticated(by: context).useOnRandomInput()
            if newPIN == nil { newPIN = try await old.authentication.newPIN(forKeyNamed: name, replacingThatOf: old) }
        }
        let changed = try await versions.rewrapped {
            try await restore($0, name: name).authenticated(by: context).changingPIN(to: newPIN).dataRepresentation
        }
        guard try await replace(file, of: name, with: changed) else { throw Self.changedMeanwhile(old) }
        if let newPIN { for version in changed.all { authentication.learn(newPIN, of: version.wrapped) } }
        return try restore(changed.present.wrapped, name: name)
    }

    /// Every key, or those of `names` that exist, or why it cannot be read.
    package func allKeys(named names: [String]? = nil) async throws -> [(
        name: String, key: Result<StoredKey, any Error>
    )] {
        try await offload {
            try (names.map { Set($0).sortedByBytes() } ?? files.names()).compactMap { name in
                do { return try files.read(name).map { (name, .success(try restore($0, name: name))) } } catch
                    where error.mayBlameInput
                {
                    return (name, .failure(error))
                }
            }
        }
    }

    package func requiredKey(named name: String) async throws -> HardwareKey {
        try HardwareKey(try await requiredStoredKey(named: name))
    }

    package func requiredStoredKey(named name: String) async throws -> StoredKey {
        guard let key = try await storedKey(named: name) else { throw missing(name) }
        return key
    }

    package func missing(_ name: String) -> HardwareKeyError {
        HardwareKeyError(
            .notFound, "There is no key \(name.quoted) in \(files.folder.quoted). Check the name, or create the key.")
    }

    package func restore(_ wrapped: Data, name: String) throws -> StoredKey {
        do {
            var key = try StoredKey(wrapped, in: store, authentication: authentication)
            key.name = name
            return key
        } catch {
            throw error.reworded { "Key \(name.quoted): \($0)" }
        }
    }

    private static func taken(_ name: String) -> HardwareKeyError {
        HardwareKeyError(
            .alreadyExists, "A key \(name.quoted) exists already. Choose another name, or delete it first.")
    }
}
