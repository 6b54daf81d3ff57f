public import FoundationEssentials
package import HardwareKeysSQLite
import HardwareKeysSystem

extension Database: SQLConnection {
    package func hasTable(_ name: String) throws -> Bool {
        try !rows("SELECT 1 FROM sqlite_master WHERE name = '\(name)'").isEmpty
    }
}

extension SQLRegistry {
    private static let applicationID: Int64 = 0x4857_4b47  // "HWKG"

    /// Opens the registry in a SQLite file, which is made if it is missing. Many processes on one machine can share it.
    ///
    /// `timeout` is how long to wait for another process's lock.
    public static func sqlite(at file: URL, timeout: Duration = .seconds(120)) async throws -> SQLRegistry {
        try await open(timeout: timeout) {
            let database = try Database(path: file.filePath, timeout: timeout)
            func isReady() throws -> Bool {
                try isUpToDate(
                    database,
                    version: try database.schemaVersion(application: applicationID, newest: version, name: "registry"))
            }
            guard try !database.transaction(writing: false, isReady) else { return database }
            try database.transaction(writing: true) {
                guard try !isReady() else { return }
                try completeTables(in: database)
                try database.execute("PRAGMA application_id = \(applicationID); PRAGMA user_version = \(version)")
            }
            return database
        }
    }
}
