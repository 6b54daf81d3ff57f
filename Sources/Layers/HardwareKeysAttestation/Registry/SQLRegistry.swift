public import FoundationEssentials
import HardwareKeys
import HardwareKeysCrypto
import HardwareKeysEncoding
package import HardwareKeysSQLite
import HardwareKeysSystem

/// What the registry needs of a database. Placeholders are `$1`, `$2` and so on, first used in that order.
package protocol SQLConnection {
    /// False when it is known to lead to something other than a new connection would.
    func isCurrent() -> Bool
    @discardableResult func rows(_ sql: String, _ arguments: [SQLValue]) throws -> [SQLRow]
    func transaction<Value>(writing: Bool, _ body: () throws -> Value) throws -> Value

    func hasTable(_ name: String) throws -> Bool
}

/// A registry in SQLite, or with `HardwareKeysPostgres` in PostgreSQL. Each value has one connection and one thread.
public actor SQLRegistry: AttestationRegistry {
    /// An old challenge is kept this long, so that a late client hears "expired" rather than "unknown".
    private static let challengeMemory: TimeInterval = 3600

    private nonisolated let executor = QueueExecutor(label: "hwkey.registry")
    private let timeout: Duration
    private let connect: @Sendable () throws -> any SQLConnection
    private var connection: (any SQLConnection)?

    /// Runs the actor off Swift's cooperative pool.
    public nonisolated var unownedExecutor: UnownedSerialExecutor { executor.asUnownedSerialExecutor() }

    private init(timeout: Duration, connect: @escaping @Sendable () throws -> any SQLConnection) {
        self.timeout = timeout
        self.connect = connect
    }

    package static func open(timeout: Duration, connect: @escaping @Sendable () throws -> any SQLConnection)
        async throws -> SQLRegistry
    {
        let registry = SQLRegistry(timeout: timeout, connect: connect)
        try await registry.transaction(writing: false) { _ in }
        return registry
    }

    /// Remembers a challenge, and forgets those that expired over an hour ago.
    public func add(challenge: String, expiring: Date) throws {
        try transaction(writing: true) { database in
            try database.rows(
                "DELETE FROM hwkey_challenges WHERE expires < $1",
                [Self.milliseconds(min(Date(), expiring) - Self.challengeMemory)])
            try database.rows(
                "INSERT INTO hwkey_challenges VALUES ($1, $2, 0)",
                [.bytes(challenge.utf8Data), Self.milliseconds(expiring)])
        }
    }

    /// Uses up the challenge and adds the key, both or neither.
    public func add(_ key: RegisteredKey, using challenge: String, at now: Date) throws {
        let host = try key.hostID.map(HostID.init(parsing:))
        try admit(key, using: challenge, at: now) { database, identity in
            if let host {
                try Self.admit(host, in: database)
                try database.rows(
                    "INSERT INTO hwkey_key_hosts VALUES ($1, $2) ON CONFLICT DO NOTHING",
                    [identity[0], .bytes(host.bytes)])
            }
            let values: [SQLValue] = [
                .bytes(key.publicKey.x963Representation), .bytes(key.format.utf8Data),
                .integer(key.registered.wholeSeconds), .integer(Int64(key.counter)),
            ]
            guard
                try !database.rows(
                    "INSERT INTO hwkey_keys VALUES ($1, $2, $3, $4, $5, $6) ON CONFLICT DO NOTHING RETURNING counter",
                    identity + values
                ).isEmpty
            else {
                throw HardwareKeyError(
                    .alreadyExists, "The key \(key.keyID) is registered for this app already. Send assertions with it.")
            }
        }
    }

    /// Uses up the challenge, if the key's counter has never risen.
    public func admitWithoutCounter(_ key: RegisteredKey, using challenge: String, at now: Date) async throws {
        try admit(key, using: challenge, at: now) { database, identity in
            let sql = "SELECT counter FROM hwkey_keys WHERE id = $1 AND app = $2 AND counter = 0"
            guard try !database.rows(sql, identity).isEmpty else { throw HardwareKeyError.replayed }
        }
    }

    /// The key with this id, if it is registered for this app.
    public func key(id keyID: String, appID: String) throws -> RegisteredKey? {
        let identity = try Self.identity(keyID, appID)
        return try transaction(writing: false) {
            try $0.rows(Self.selectKeys + " WHERE id = $1 AND app = $2", identity)
        }.first.map(Self.key)
    }

    /// All keys, oldest first.
    public func keys() throws -> [RegisteredKey] {
        try transaction(writing: false) { try $0.rows(Self.selectKeys + " ORDER BY registered, id, app", []) }
            .map(
                Self.key)
    }

    /// Bars a key from every app for good.
    public func revoke(keyID: String) throws { try revoke(keyID: keyID, unseen: false) }

    /// With `unseen`, also bars a key that is not registered yet.
    public func revoke(keyID: String, unseen: Bool) throws {
        let id = [SQLValue.bytes(try KeyID.bytes(keyID))]
        try transaction(writing: true) { database in
            guard try unseen || !database.rows("SELECT counter FROM hwkey_keys WHERE id = $1", id).isEmpty else {
                throw HardwareKeyError(
                    .notFound,
                    advising:
                        "No key \(keyID.quoted) is registered, so nothing was revoked. Check the id and the registry. If they are right, give \(step: .unseen)."
                )
            }
            try database.rows("INSERT INTO hwkey_revocations VALUES ($1) ON CONFLICT DO NOTHING", id)
        }
    }

    /// Each change is one conditional statement, so that of two racing servers exactly one makes it.
    func admit(
        _ key: RegisteredKey, using challenge: String, at now: Date,
        _ change: (any SQLConnection, _ identity: [SQLValue]) throws -> Void
    ) throws {
        let identity = try Self.identity(key.keyID, key.appID)
        try transaction(writing: true) { database in
            guard try database.rows("SELECT id FROM hwkey_revocations WHERE id = $1", [identity[0]]).isEmpty else {
                if let host = try Self.revokedHost(ofKey: identity[0], in: database) {
                    throw HardwareKeyError.revoked(host)
                }
                throw HardwareKeyError(.revokedKey, "The key \(key.keyID) has been revoked. Register a new key.")
            }
            try Self.use(challenge, at: now, in: database)
            try change(database, identity)
        }
    }

    static func use(_ challenge: String, at now: Date, in database: any SQLConnection) throws {
        let use =
            "UPDATE hwkey_challenges SET used = 1 WHERE challenge = $1 AND used = 0 AND expires > $2 RETURNING used"
        guard try database.rows(use, [.bytes(challenge.utf8Data), milliseconds(now)]).isEmpty else { return }
        try checkIsFresh(challenge, at: now, in: database)
        throw unknownChallenge  // It was issued only just now.
    }

    static func checkIsFresh(_ challenge: String, at now: Date, in database: any SQLConnection) throws {
        let sql = "SELECT used, expires FROM hwkey_challenges WHERE challenge = $1"
        guard let row = try database.rows(sql, [.bytes(challenge.utf8Data)]).first else { throw unknownChallenge }
        guard row.integer(0) == 0 else {
            throw HardwareKeyError(.usedChallenge, "The challenge has been used. Get a new one for each request.")
        }
        guard case .integer(let time) = milliseconds(now), row.integer(1) ?? 0 > time else {
            throw HardwareKeyError(.expiredChallenge, "The challenge has expired. Get a new one.")
        }
    }

    private static let unknownChallenge = HardwareKeyError(
        .unknownChallenge, "This registry did not issue the challenge. Get a new one.")

    func transaction<Value>(writing: Bool, _ body: (any SQLConnection) throws -> Value) throws -> Value {
        try Task.checkCancellation()
        return try executor.unlessOverdue(after: timeout) { try perform(writing: writing, body) }
    }

    /// Connects again after a failure. The work is repeated only if it had not begun, as after a server's restart.
    private func perform<Value>(writing: Bool, _ body: (any SQLConnection) throws -> Value) throws -> Value {
        if connection?.isCurrent() == false { connection = nil }
        let isFresh = connection == nil
        let database = try connection ?? connect()
        connection = database
        var hasBegun = false
        do {
            return try database.transaction(writing: writing) {
                hasBegun = true
                return try body(database)
            }
        } catch is CancellationError {
            if !database.isCurrent() { connection = nil }  // So that the server lets go of its locks.
            throw CancellationError()
        } catch  where error.hardwareKeyCode == .storageFailure {
            connection = nil
            guard !hasBegun, !isFresh, !error.isExpiredWait else { throw error }
            return try perform(writing: writing, body)
        }
    }

    private static let selectKeys = """
        SELECT app, public_key, format, registered, counter, (SELECT count(*) FROM hwkey_revocations r WHERE r.id = k.id),
        (SELECT host FROM hwkey_key_hosts l WHERE l.id = k.id ORDER BY host LIMIT 1) FROM hwkey_keys k
        """

    private static func identity(_ keyID: String, _ appID: String) throws -> [SQLValue] {
        [.bytes(try KeyID.bytes(keyID)), .bytes(appID.utf8Data)]
    }

    private static func milliseconds(_ date: Date) -> SQLValue {
        .integer(
            date.wholeSeconds * 1000
                + (Int64(exactly: (date.timeIntervalSince1970.truncatingRemainder(dividingBy: 1) * 1000).rounded(.down))
                    ?? 0))
    }

    private static func key(_ row: SQLRow) throws -> RegisteredKey {
        guard let app = row.bytes(0),
            let publicKey = try unlessMalformed({ try row.bytes(1).map(P256PublicKey.init(x963Representation:)) }),
            let format = row.bytes(2),
            let registered = row.integer(3), let counter = row.integer(4).flatMap(UInt32.init(exactly:))
        else {
            throw HardwareKeyError(
                .storageFailure, "A key in the registry is damaged. Restore the registry from a backup.")
        }
        var key = try RegisteredKey(
            appID: String(decoding: app, as: UTF8.self), publicKey: publicKey,
            format: String(decoding: format, as: UTF8.self),
            registered: Date(timeIntervalSince1970: Double(registered)), counter: counter,
            isRevoked: row.integer(5) != 0)
        key.hostID = row.bytes(6)?.hex
        return key
    }
}
