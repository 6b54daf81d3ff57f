import CHardwareKeysPKCS11
package import FoundationEssentials
import HardwareKeys
import HardwareKeysCrypto
import HardwareKeysEncoding

/// An error ends the signature that is under way. Asking for its length does not.
extension Session {
    struct Signing {
        let key: UInt
        let shape: KeyShape
        var pss: (hash: Hash, saltByteCount: Int)?
        /// Nil for a mechanism that takes a digest.
        var message: RunningHash?
        var isInParts = false
    }

    /// Far more than any hash gives. Something longer is a message that should have been hashed.
    private static let longestDigest = 128

    package func beginSigning(with number: UInt, parameters: UnsafeRawBufferPointer, key: UInt) throws {
        guard signing == nil else { throw ReturnValue(CKR_OPERATION_ACTIVE) }
        guard let mechanism = Mechanism.all.first(where: { $0.rawValue == number }), mechanism != .ecdh1Derive else {
            throw ReturnValue(CKR_MECHANISM_INVALID)
        }
        guard parameters.isEmpty || mechanism == .rsaPSS else { throw ReturnValue(CKR_MECHANISM_PARAM_INVALID) }
        let shape = try token.checkKey(key, for: mechanism)
        signing = Signing(
            key: key, shape: shape, pss: mechanism == .rsaPSS ? try Self.pss(parameters, for: shape) : nil,
            message: try mechanism.hash.map(RunningHash.init))
    }

    private static func pss(_ parameters: UnsafeRawBufferPointer, for shape: KeyShape) throws -> (Hash, Int) {
        guard parameters.count == MemoryLayout<CK_RSA_PKCS_PSS_PARAMS>.size else {
            throw ReturnValue(CKR_MECHANISM_PARAM_INVALID)
        }
        let given = parameters.loadUnaligned(as: CK_RSA_PKCS_PSS_PARAMS.self)
        let hashes: [[UInt]: Hash] = [
            [CKM_SHA256, CKG_MGF1_SHA256]: .sha256, [CKM_SHA384, CKG_MGF1_SHA384]: .sha384,
            [CKM_SHA512, CKG_MGF1_SHA512]: .sha512,
        ]
        guard let hash = hashes[[given.hashAlg, given.mgf]], given.sLen <= shape.signatureByteCount - hash.byteCount - 2
        else {
            throw ReturnValue(CKR_MECHANISM_PARAM_INVALID)
        }
        return (hash, Int(given.sLen))
    }

    package var signatureLength: Int {
        get throws {
            guard let signing else { throw ReturnValue(CKR_OPERATION_NOT_INITIALIZED) }
            return signing.shape.signatureByteCount
        }
    }

    package func cancelSigning() { signing = nil }

    package func sign(_ input: UnsafeRawBufferPointer) throws -> Data {
        guard let signing = signing.take() else { throw ReturnValue(CKR_OPERATION_NOT_INITIALIZED) }
        guard !signing.isInParts else { throw ReturnValue(CKR_OPERATION_ACTIVE) }
        if let hash = signing.message {
            try hash.add(input)
            return try finish(signing, digest: try hash.finish())
        }
        guard (1...Self.longestDigest).contains(input.count), input.count == signing.pss?.hash.byteCount ?? input.count
        else {
            throw ReturnValue(CKR_DATA_LEN_RANGE)
        }
        guard signing.shape.isRSA, signing.pss == nil else { return try finish(signing, digest: Data(input)) }
        guard let digest = try RSAEncoding.digest(inDigestInfo: Data(input)) else {
            throw ReturnValue(CKR_DATA_INVALID)
        }
        return try finish(signing, digest: digest)
    }

    package func addToMessage(_ part: UnsafeRawBufferPointer) throws {
        var (started, hash) = try takeRunningHash()
        try hash.add(part)
        started.isInParts = true
        signing = started
    }

    package func signMessage() throws -> Data {
        let (signing, hash) = try takeRunningHash()
        return try finish(signing, digest: try hash.finish())
    }

    private func takeRunningHash() throws -> (Signing, RunningHash) {
        guard let signing = signing.take() else { throw ReturnValue(CKR_OPERATION_NOT_INITIALIZED) }
        // A digest has only one part.
        guard let hash = signing.message else { throw ReturnValue(CKR_FUNCTION_NOT_SUPPORTED) }
        return (signing, hash)
    }

    private func finish(_ signing: Signing, digest: Data) throws -> Data {
        // ECDSA reads as many of a digest's leftmost bits as its curve has (FIPS 186-5, section 6.4.1).
        let fitted =
            try signing.shape.curve.map { try Data(digest.prefix($0.byteCount)).leftPadded(to: $0.byteCount) } ?? digest
        let padding = signing.pss.map { RSAPadding(.pss(saltByteCount: $0.saltByteCount)) } ?? .pkcs1
        return try token.useKey(signing.key, to: "sign through PKCS #11") {
            try await $0.stored.signature(forDigest: fitted, padding: padding)
        }
    }
}
