package import FoundationEssentials
package import HardwareKeysCrypto
import HardwareKeysEncoding

/// TPM2_MakeCredential, which needs no TPM (Part 1, section 24): a secret that only the TPM with this endorsement key
/// can recover, and only while it holds the key with this name.
package struct Credential: Sendable {
    private static let label = "IDENTITY\0".utf8Data

    package let blob: Data
    package let encryptedSeed: Data

    package init(secret: SecretBuffer, forKeyNamed name: Data, endorsementKey: PublicArea) throws {
        guard let keyBits = endorsementKey.aesKeyBits, [128, 192, 256].contains(keyBits) else {
            throw Failure.malformed("The endorsement key is not a storage key with AES.")
        }
        let hash = endorsementKey.nameHash
        let seed: SecretBuffer
        if case .ecc(_, let theirX, _) = endorsementKey.key {
            let (shared, x, y) = try endorsementKey.agreeWithEphemeralKey()
            seed = try hash.singleStepKDF(shared, fixedInfo: Self.label + x + theirX, count: hash.byteCount)
            encryptedSeed = try x.sized + y.sized
        } else {
            seed = try SecretBuffer.random(count: hash.byteCount)
            encryptedSeed = try endorsementKey.openSSLKey.encryptWithOAEP(seed, hash: hash, label: Self.label)
        }
        let ciphertext = try CipherFeedback.encrypt(
            try SecretBuffer(joining: [Data(bigEndian: UInt16(clamping: secret.count)), secret]),
            key: try hash.counterModeKDF(seed, label: "STORAGE", context: name, count: Int(keyBits) / 8))
        let integrityKey = try hash.counterModeKDF(seed, label: "INTEGRITY", context: Data(), count: hash.byteCount)
        blob = try hash.hmac(ciphertext + name, key: integrityKey).exposed.sized + ciphertext
    }
}
