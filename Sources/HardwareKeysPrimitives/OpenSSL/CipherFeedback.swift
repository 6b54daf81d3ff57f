import CHardwareKeysOpenSSL
package import FoundationEssentials

package enum CipherFeedback {
    /// AES-CFB with a zero IV, as a TPM protects a credential. The key must be used only once.
    package static func encrypt(_ plaintext: SecretBuffer, key: SecretBuffer) throws -> Data {
        let cipher = try Owned(
            EVP_CIPHER_fetch(try LibraryContext.get(), "AES-\(key.count * 8)-CFB", nil), EVP_CIPHER_free)
        return try Owned(EVP_CIPHER_CTX_new(), EVP_CIPHER_CTX_free).use { context in
            let started = cipher.use { cipher in
                key.withUnsafeBytes {
                    EVP_EncryptInit_ex(context, cipher, nil, $0.bytes, [UInt8](repeating: 0, count: 16))
                }
            }
            try OpenSSL.check(started, "start a cipher")
            var output = [UInt8](repeating: 0, count: plaintext.count)
            var count: Int32 = 0
            let status = plaintext.withUnsafeBytes {
                EVP_EncryptUpdate(context, &output, &count, $0.bytes, Int32(clamping: $0.count))
            }
            try OpenSSL.check(status, "encrypt")
            return Data(output)
        }
    }
}
