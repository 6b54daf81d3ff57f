public import FoundationEssentials
public import HardwareKeys
import HardwareKeysEncoding
import HardwareKeysSealedStorage
package import HardwareKeysService
import HardwareKeysSystem
public import HardwareKeysTPM2

/// One installation: a store, and the folder with its keys, vault, keychain and approvals.
///
/// With no arguments it is the one that the `hwkey` command uses, so the two share their keys and secrets:
///
/// ```swift
/// let token = try await Home().keychain().string(for: "token")
/// ```
///
/// Making a home does not touch the hardware, and writes nothing unless there is an interrupted restore to finish.
public struct Home: Sendable {
    /// Where everything is kept. It is made, for its owner only, when something is first stored.
    public let folder: URL
    /// The hardware.
    public let store: any HardwareKeyStore
    package private(set) var authentication: AuthenticationContext
    /// How long to wait for a file that another process has locked.
    package let lockTimeout: Duration

    /// A home on a TPM.
    ///
    /// - Parameters:
    ///   - folder: By default the one in `HWKEY_HOME`, or else `hwkey` in the user's data folder, `~/.local/share`.
    ///   - tpm: `device`, `service`, `service:SOCKET`, `emulator` or a TCTI string. By default the one in `HWKEY_TPM`, or
    ///     else `device`.
    ///   - timeout: How long to wait for the TPM or for a locked file. By default 30 seconds and two minutes.
    ///   - authentication: The source of PINs and approvals.
    ///   - observer: Told of each call on the home's keys, vault and keychain.
    public init(
        at folder: URL? = nil, tpm: String? = nil, timeout: Duration? = nil,
        authentication: AuthenticationContext = .automatic, observer: OperationReport.Observer? = nil
    ) throws {
        let folder = try folder ?? Environment.defaultHome()
        let store = try Self.store(
            named: tpm ?? Environment.variable("HWKEY_TPM") ?? "device", for: folder, timeout ?? .seconds(30), observer)
        try self.init(folder, store, authentication, lockTimeout: timeout ?? Wait.usualTimeout)
    }

    /// A home on any store. The other parameters are those of ``init(at:tpm:timeout:authentication:observer:)``.
    public init(
        at folder: URL? = nil, store: any HardwareKeyStore, authentication: AuthenticationContext = .automatic
    ) throws {
        try self.init(try folder ?? Environment.defaultHome(), store, authentication, lockTimeout: Wait.usualTimeout)
    }

    private init(
        _ folder: URL, _ store: any HardwareKeyStore, _ authentication: AuthenticationContext, lockTimeout: Duration
    ) throws {
        self.folder = folder
        self.store = store
        self.authentication = authentication
        self.lockTimeout = lockTimeout
        try RestoredFiles(home: self).finishInterruptedRestore()
    }

    /// The same home, taking its PINs and approvals from `context`.
    public func authenticated(by context: AuthenticationContext) -> Home {
        var home = self
        home.authentication = context
        return home
    }

    /// The named keys.
    public var keys: KeyDirectory {
        KeyDirectory(
            at: folder.appending(path: HomePath.keys), store: store, authentication: authentication,
            timeout: lockTimeout)
    }

    /// The installed boot approvals. A TPM store that you make yourself must be given these to heed them.
    public var bootApprovals: BootApprovalDirectory { Self.bootApprovals(in: folder) }

    /// The store, for what only a TPM can do. Throws `unsupported` if it is another kind.
    public func tpm() throws -> TPM2KeyStore {
        if keyService != nil {
            throw HardwareKeyError(
                .unsupported,
                advising:
                    "This needs the TPM itself, and not the key service. Its administrator can use \(step: .useDevice)."
            )
        }
        guard let directTPM else {
            throw HardwareKeyError(.unsupported, "This needs a TPM, and the home's store is none.")
        }
        return directTPM
    }

    /// Which backend it is matters for administering it. What can be done with keys is in the store's `operations`.
    package var directTPM: TPM2KeyStore? { store.operations.backend as? TPM2KeyStore }
    package var keyService: ServiceKeyStore? { store.operations.backend as? ServiceKeyStore }

    /// Refuses to keep, beside the files that it guards, a secret that must outlast them or be withheld from their thief.
    package func checkIsOutside(_ path: String?, _ secret: String) throws {
        guard let path, FileSystem.path(of: path, within: folder.filePath) != nil else { return }
        throw HardwareKeyError(
            .invalidInput,
            "\(path.quoted) is in the home, where the \(secret) would be lost or stolen with it. Name a file elsewhere."
        )
    }

    /// Refuses to write over one of the home's own files, even one that is too damaged to be told by its contents.
    package func checkIsNotItsOwn(_ path: String) throws {
        guard let top = FileSystem.path(of: path, within: folder.filePath)?.first, HomePath.all.contains(top),
            try FileSystem.exists(path)
        else { return }
        throw HardwareKeyError(
            .alreadyExists, "\(path.quoted) is one of the home's own files, and was left as it is. Name another.")
    }

    private static func store(
        named name: String, for folder: URL, _ timeout: Duration, _ observer: OperationReport.Observer?
    ) throws -> any HardwareKeyStore {
        let parts = name.trimmed.split(separator: ":", maxSplits: 1).map(String.init)
        if parts.first == "service" {
            let store = ServiceKeyStore(
                at: parts.dropFirst().first.map(URL.init(literalPath:)),
                bootApprovals: folder.appending(path: HomePath.approvals),
                serverUser: try Environment.variable("HWKEY_SERVICE_USER").map(Environment.user), timeout: timeout)
            store.observer = observer
            return store
        }
        let location: TPM2KeyStore.Location =
            name.trimmed == "emulator" ? .emulator(at: folder.appending(path: HomePath.emulator)) : .tcti(name)
        let history = BootHistory(
            in: folder.appending(path: HomePath.bootHistory).filePath, eventLog: Environment.eventLog)
        let store = TPM2KeyStore(
            location, bootApprovals: bootApprovals(in: folder), bootHistory: history, timeout: timeout
        ) { try anyKey(in: folder) }
        store.observer = observer
        return store
    }

    /// The vault's key, or else the first named one. It tells which TPM a home belongs to.
    private static func anyKey(in folder: URL) throws -> Data? {
        if let record = try FileSystem.contents(
            of: folder.appending(path: HomePath.vault).filePath, limit: Limit.vaultRecord),
            let vault = try unlessMalformed({ try SavedVault(record: record, keychain: nil) })
        {
            return vault.wrappedKey
        }
        let keys = folder.appending(path: HomePath.keys).filePath
        let files = try FileSystem.names(in: keys).lazy.filter { $0.hasSuffix(KeyFiles.keySuffix) }.map {
            keys + "/" + $0
        }
        let file = try files.first(where: FileSystem.isRegularFile).flatMap {
            try FileSystem.contents(of: $0, limit: Limit.vaultRecord)
        }
        return try unlessMalformed { try file.map { try KeyVersions(parsing: $0).present.wrapped } }
    }

    private static func bootApprovals(in folder: URL) -> BootApprovalDirectory {
        BootApprovalDirectory(at: folder.appending(path: HomePath.approvals))
    }
}
