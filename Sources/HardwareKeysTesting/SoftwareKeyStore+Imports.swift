public import HardwareKeys
import HardwareKeysCrypto
import HardwareKeysEncoding

extension SoftwareKeyStore: HMACKeyStore {
    /// Computes an HMAC, once the key's conditions are met.
    public func hmac(_ request: HMACRequest) async throws -> SecretBytes {
        let key = try await secret(of: request.wrappedKey, request.authorization)
        return SecretBytes(buffer: try Hash.sha256.hmac(request.message, key: key))
    }
}
