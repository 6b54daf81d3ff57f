import FoundationEssentials
import HardwareKeys
import HardwareKeysAttestation
import HardwareKeysEncoding
import HardwareKeysHome
import HardwareKeysKit
import HardwareKeysPostgres
import HardwareKeysSystem

extension Invocation {
    func registry(creating: Bool = false) async throws -> SQLRegistry {
        let place = try registryPlace()
        if case .file(let path) = place, try !creating && !FileSystem.exists(path) {
            throw HardwareKeyError(
                .storageFailure,
                "There is no registry at \(path.quoted). Check the path; the first challenge creates it.")
        }
        return try await open(place ?? .file(home.registryFile.filePath), creating: true)
    }

    /// A revocation in a new registry bars nobody.
    func registryToRevokeIn() async throws -> SQLRegistry {
        let place = try registryPlace() ?? .file(home.registryFile.filePath)
        if case .file(let path) = place, try !has(.unseen) && !FileSystem.exists(path) {
            throw HardwareKeyError(
                .notFound,
                "There is no registry at \(path.quoted), so nothing was revoked. Check --registry and --home, or give --unseen."
            )
        }
        return try await open(place, creating: has(.unseen))
    }

    /// Nil for the home's.
    func registryPlace() throws -> RegistryPlace? {
        let place = try (self[.registry] ?? Environment.variable("HWKEY_REGISTRY")).map(RegistryPlace.init(parsing:))
        if case .postgres(let connection) = place, has(.registry), RegistryPlace.hasPassword(connection) {
            throw HardwareKeyError.usage(
                "Other users can see a password in the arguments. Put it in ~/.pgpass, or the URL in HWKEY_REGISTRY.")
        }
        return place
    }

    func open(_ place: RegistryPlace, creating: Bool) async throws -> SQLRegistry {
        switch place {
        case .file(let path): try await .sqlite(at: URL(literalPath: path), timeout: home.lockTimeout)
        case .postgres(let connection):
            try await .open(
                connection, connectingWithin: timeout ?? .seconds(10),
                timeout: home.lockTimeout, creating: creating)
        }
    }
}
