import Foundation
import HardwareKeys
import HardwareKeysCrypto
import Testing

@Suite(.needsVectors) struct VectorTests {
    @Test func nistAgreement() async throws {
        let vectors = try Vector.load("conformance/ecdh_p256.json").vectors.all
        #expect(vectors.count == 25)
        for vector in vectors {
            let secret = try await vector.privateKey.key.sharedSecret(
                with: P256PublicKey(x963Representation: vector.peerPublicKey.bytes))
            #expect(try secret == SecretBytes(vector.sharedSecret.bytes))
        }
    }

    @Test func nistSignatures() throws {
        let vectors = try Vector.load("conformance/ecdsa_p256_sha256_sigver.json").vectors.all
        #expect(vectors.count == 15)
        for vector in vectors {
            let key = try P256PublicKey(x963Representation: vector.publicKey.bytes)
            let signature = try P256Signature(rawRepresentation: vector.r.bytes + vector.s.bytes)
            #expect(try key.isValidSignature(signature, for: vector.message.bytes) == vector.valid.isTrue)
        }
    }

    @Test func keyDerivation() throws {
        func hash(_ vector: Vector) throws -> HashAlgorithm {
            HashAlgorithm(try #require(Hash(rawValue: vector.hash.text)))
        }
        let (hkdf, x963) = (
            try Vector.load("conformance/hkdf.json").vectors.all,
            try Vector.load("conformance/x963_kdf.json").vectors.all
        )
        #expect(hkdf.count == 7 && x963.count == 80)
        for vector in hkdf {
            let key = try SecretBytes(vector.ikm.bytes).hkdfDerivedKey(
                using: hash(vector), salt: vector.salt.bytes, sharedInfo: vector.info.bytes,
                outputByteCount: vector.length.number)
            #expect(try key == SecretBytes(vector.okm.bytes))
        }
        for vector in x963 {
            let key = try SecretBytes(vector.z.bytes).x963DerivedKey(
                using: hash(vector), sharedInfo: vector.sharedInfo.bytes, outputByteCount: vector.keyData.bytes.count)
            #expect(try key == SecretBytes(vector.keyData.bytes))
        }
    }
}
