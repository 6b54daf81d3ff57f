import FoundationEssentials
import HardwareKeys
import HardwareKeysEncoding
package import HardwareKeysService
import HardwareKeysSystem
import HardwareKeysTPM2

extension Home {
    /// How long after its last use a key stays loaded, so that the next signature is one command.
    private static let warmTime = Duration.seconds(300)

    /// The key service for this home's store. The home's vault seals each key to its caller, and is made with the first key.
    ///
    /// - Parameter tenant: Makes all clients one caller of this name. With nil, each user id is a caller.
    package func keyServer(tenant: String?, log: @escaping Log) throws -> KeyServer {
        let server = KeyServer(sealer: try keySealer(log: log), tenant: try tenant.map(ServiceCaller.tenant), log: log)
        directTPM?.prepareToServe(keepingKeysLoadedFor: Self.warmTime)
        return server
    }

    func keySealer(log: @escaping Log) throws -> KeySealer {
        guard keyService == nil else {
            throw HardwareKeyError(
                .invalidInput,
                advising:
                    "This is for the key service's own home, which needs the TPM itself. Give \(step: .useDevice).")
        }
        return KeySealer(store: store) { createsIfMissing in
            guard createsIfMissing else { return try await vault() }
            let (vault, isNew) = try await vault(ifMissingCreatingWith: { .unrestricted })
            if isNew {
                log("Created the vault in \(folder.filePath.quoted). All clients' keys need it, so back it up.")
            }
            return vault
        }
    }
}
