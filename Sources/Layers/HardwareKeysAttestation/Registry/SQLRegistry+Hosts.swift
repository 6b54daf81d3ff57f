public import FoundationEssentials
import HardwareKeys
import HardwareKeysCrypto
import HardwareKeysEncoding
import HardwareKeysSQLite

extension SQLRegistry: HostRegistry {
    /// Uses up the challenge and keeps the quote, both or neither.
    public func record(_ quote: VerifiedQuote, using challenge: String, at now: Date) throws {
        let host = try quote.hostID.map(HostID.init(parsing:))
        try transaction(writing: true) { database in
            try Self.use(challenge, at: now, in: database)
            guard let host else { return }
            try Self.admit(host, in: database)
            let secureBoot = quote.log?.secureBoot.map { SQLValue.integer($0 ? 1 : 0) } ?? .null
            try database.rows(
                "UPDATE hwkey_hosts SET quoted = $1, pcrs = $2, secure_boot = $3 WHERE id = $4",
                [.integer(now.wholeSeconds), .bytes(quote.bootState.packed), secureBoot, .bytes(host.bytes)])
        }
    }

    /// Throws what `record` would, and changes nothing.
    func checkAdmits(hostID: String?, using challenge: String, at now: Date) throws {
        try transaction(writing: false) { database in
            try Self.checkIsFresh(challenge, at: now, in: database)
            guard let host = try hostID.map(HostID.init(parsing:)) else { return }
            let revoked = try database.rows(
                "SELECT id FROM hwkey_hosts WHERE id = $1 AND revoked = 1", [.bytes(host.bytes)])
            guard revoked.isEmpty else { throw HardwareKeyError.revoked(host) }
        }
    }

    /// All hosts, by id.
    public func hosts() throws -> [RegisteredHost] {
        try transaction(writing: false) { database in
            let links = Dictionary(
                grouping: try database.rows("SELECT host, id FROM hwkey_key_hosts ORDER BY host, id", [])
            ) {
                $0.bytes(0)
            }
            return try database.rows("SELECT id, revoked, quoted, pcrs, secure_boot FROM hwkey_hosts ORDER BY id", [])
                .map {
                    try Self.host($0, keys: links[$0.bytes(0)]?.compactMap { $0.bytes(1) } ?? [])
                }
        }
    }

    /// Whether any host is revoked.
    public func hasRevokedHost() async throws -> Bool {
        try transaction(writing: false) {
            try !$0.rows("SELECT id FROM hwkey_hosts WHERE revoked = 1 LIMIT 1", []).isEmpty
        }
    }

    /// Bars a host for good. Throws `notFound` if the registry has not seen it.
    @discardableResult
    public func revoke(hostID: String) throws -> Bool { try revoke(hostID: hostID, unseen: false) }

    /// With `unseen`, also bars a host that has not been here yet, and then returns false.
    @discardableResult
    public func revoke(hostID: String, unseen: Bool) throws -> Bool {
        let id = [SQLValue.bytes(try HostID(parsing: hostID).bytes)]
        return try transaction(writing: true) { database in
            let wasKnown = try !database.rows("SELECT revoked FROM hwkey_hosts WHERE id = $1", id).isEmpty
            guard wasKnown || unseen else {
                throw HardwareKeyError(
                    .notFound,
                    advising:
                        "This registry has not seen the host \(hostID.quoted), so nothing was revoked. Check the id and the registry. If they are right, give \(step: .unseen)."
                )
            }
            try database.rows(
                "INSERT INTO hwkey_hosts (id, revoked) VALUES ($1, 1) ON CONFLICT (id) DO UPDATE SET revoked = 1", id)
            // So a check needs to look no further than the key.
            try database.rows(
                "INSERT INTO hwkey_revocations SELECT id FROM hwkey_key_hosts WHERE host = $1 ON CONFLICT DO NOTHING",
                id)
            return wasKnown
        }
    }

    /// Locks the host's row, so that a revocation either comes first or sees this transaction's key.
    static func admit(_ host: HostID, in database: any SQLConnection) throws {
        let rows = try database.rows(
            "INSERT INTO hwkey_hosts (id, revoked) VALUES ($1, 0) ON CONFLICT (id) DO UPDATE SET revoked = hwkey_hosts.revoked RETURNING revoked",
            [.bytes(host.bytes)])
        guard rows.first?.integer(0) == 0 else { throw HardwareKeyError.revoked(host) }
    }

    static func revokedHost(ofKey id: SQLValue, in database: any SQLConnection) throws -> HostID? {
        let sql =
            "SELECT h.id FROM hwkey_key_hosts l JOIN hwkey_hosts h ON h.id = l.host WHERE l.id = $1 AND h.revoked = 1"
        return try database.rows(sql, [id]).first?.bytes(0).map { try HostID(parsing: $0.hex) }
    }

    private static func host(_ row: SQLRow, keys: [Data]) throws -> RegisteredHost {
        let state = try unlessMalformed { try row.bytes(3).map(BootState.init(packed:)) }
        guard let id = row.bytes(0), (state == nil) == (row.integer(2) == nil) else {
            throw HardwareKeyError(
                .storageFailure, "A host in the registry is damaged. Restore the registry from a backup.")
        }
        let quote = state.map {
            RegisteredHost.LastQuote(
                checked: Date(timeIntervalSince1970: Double(row.integer(2) ?? 0)), bootState: $0,
                secureBoot: row.integer(4).map { $0 != 0 })
        }
        return RegisteredHost(
            hostID: id.hex, keyIDs: keys.map { $0.base64EncodedString() }, lastQuote: quote,
            isRevoked: row.integer(1) != 0)
    }
}
