import FoundationEssentials
import HardwareKeys
import HardwareKeysEncoding
import HardwareKeysSystem

/// The value of `--registry`. It may hold a password, so no message repeats one that is not surely a path.
enum RegistryPlace {
    case file(String)
    case postgres(String)

    /// libpq's usual keywords, and those of other drivers, which it will refuse.
    private static let keywords: Set = [
        "host", "hostaddr", "port", "dbname", "user", "password", "passfile", "service", "options", "application_name",
        "connect_timeout", "target_session_attrs", "sslmode", "sslcert", "sslkey", "sslrootcert", "sslpassword",
        "server", "database", "username", "user id", "uid", "pwd", "driver", "data source",
    ]

    init(parsing text: String) throws {
        let trimmed = text.trimmed
        if trimmed.hasPrefix("postgres://") || trimmed.hasPrefix("postgresql://") {
            self = .postgres(trimmed)
        } else if Self.hasKeyword(trimmed) || Self.hasPassword(trimmed) {
            self = try Self.keywordString(text)
        } else if text.isEmpty || text.contains("://") || Self.isMistypedURL(text) {
            throw HardwareKeyError.usage("The registry is a file's path, a postgresql:// URL or host=… dbname=….")
        } else {
            self = .file(text)
        }
    }

    static func hasPassword(_ text: String) -> Bool {
        let isURL = text.contains("://")
        return text.lowercased().filter { $0 != " " }.contains("password=")
            || isURL && URL(string: text)?.password() != nil
    }

    private static func keywordString(_ text: String) throws -> RegistryPlace {
        // libpq would take all that follows a semicolon for part of the host's name, and repeat it in its error.
        guard !text.split(separator: ";").dropFirst().contains(where: startsWithKeyword) else {
            throw HardwareKeyError.usage("Separate the settings of a PostgreSQL connection string with spaces.")
        }
        return .postgres(text)
    }

    private static func hasKeyword(_ text: String) -> Bool {
        startsWithKeyword(text)
            || text.split { $0.isWhitespace || "'\";".contains($0) }.contains(where: startsWithKeyword)
    }

    private static func startsWithKeyword(_ text: some StringProtocol) -> Bool {
        text.contains("=") && keywords.contains(text.prefix { $0 != "=" }.trimmed.lowercased())
    }

    private static func isMistypedURL(_ text: String) -> Bool {
        let start = text.lowercased().prefix { $0 != "/" }
        let hasScheme = ["postgres:", "postgresql:"].contains(where: start.hasPrefix)
        let hasCredentials = start.drop { $0 != ":" }.contains("@")
        return (hasScheme || hasCredentials) && FileSystem.mode(of: text) == nil
    }
}
