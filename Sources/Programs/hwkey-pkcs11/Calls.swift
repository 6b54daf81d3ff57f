import CHardwareKeysPKCS11
import HardwareKeysCryptoki
import HardwareKeysErrors

/// What the C functions share, since they can capture nothing. p11-kit calls them one at a time, on the main thread.
enum Calls {
    nonisolated(unsafe) static var makeModule: () throws -> PKCS11Module = { throw ReturnValue(CKR_FUNCTION_FAILED) }
    nonisolated(unsafe) static var releaseHardware: () -> Void = {}
    nonisolated(unsafe) static var module: PKCS11Module?

    static func status(of body: () throws -> Void) -> UInt {
        do {
            try body()
            return CKR_OK
        } catch let value as ReturnValue {
            return value.rawValue
        } catch {
            Main.log("\(error)")
            return ReturnValue(for: error).rawValue
        }
    }

    static func run(_ body: (PKCS11Module) throws -> Void) -> UInt {
        status {
            guard let module else { throw ReturnValue(CKR_CRYPTOKI_NOT_INITIALIZED) }
            try body(module)
        }
    }

    static func run(in session: UInt, _ body: (Session) throws -> Void) -> UInt {
        run { try body(try $0.session(session)) }
    }

    static func refuseWriting(in session: UInt) -> UInt {
        run(in: session) { _ in throw ReturnValue(CKR_TOKEN_WRITE_PROTECTED) }
    }
}

extension CK_FUNCTION_LIST {
    static var all: Self {
        var functions = Self()
        functions.version = CK_VERSION(major: 2, minor: 40)
        functions.addModuleFunctions()
        functions.addSessionFunctions()
        functions.addObjectFunctions()
        functions.addKeyFunctions()
        functions.addRefusals()
        return functions
    }

    /// Each has a signature of its own, and a C function can be made only from a literal.
    private mutating func addRefusals() {
        C_InitPIN = { session, _, _ in Calls.refuseWriting(in: session) }
        C_SetPIN = { session, _, _, _, _ in Calls.refuseWriting(in: session) }
        C_CreateObject = { session, _, _, _ in Calls.refuseWriting(in: session) }
        C_CopyObject = { session, _, _, _, _ in Calls.refuseWriting(in: session) }
        C_SetAttributeValue = { session, _, _, _ in Calls.refuseWriting(in: session) }
        C_GenerateKey = { session, _, _, _, _ in Calls.refuseWriting(in: session) }
        C_GenerateKeyPair = { session, _, _, _, _, _, _, _ in Calls.refuseWriting(in: session) }
        C_UnwrapKey = { session, _, _, _, _, _, _, _ in Calls.refuseWriting(in: session) }
        C_GetFunctionList = { _ in CKR_FUNCTION_NOT_SUPPORTED }
        C_GetOperationState = { _, _, _ in CKR_FUNCTION_NOT_SUPPORTED }
        C_SetOperationState = { _, _, _, _, _ in CKR_FUNCTION_NOT_SUPPORTED }
        C_EncryptInit = { _, _, _ in CKR_FUNCTION_NOT_SUPPORTED }
        C_Encrypt = { _, _, _, _, _ in CKR_FUNCTION_NOT_SUPPORTED }
        C_EncryptUpdate = { _, _, _, _, _ in CKR_FUNCTION_NOT_SUPPORTED }
        C_EncryptFinal = { _, _, _ in CKR_FUNCTION_NOT_SUPPORTED }
        C_DecryptInit = { _, _, _ in CKR_FUNCTION_NOT_SUPPORTED }
        C_Decrypt = { _, _, _, _, _ in CKR_FUNCTION_NOT_SUPPORTED }
        C_DecryptUpdate = { _, _, _, _, _ in CKR_FUNCTION_NOT_SUPPORTED }
        C_DecryptFinal = { _, _, _ in CKR_FUNCTION_NOT_SUPPORTED }
        C_DigestInit = { _, _ in CKR_FUNCTION_NOT_SUPPORTED }
        C_Digest = { _, _, _, _, _ in CKR_FUNCTION_NOT_SUPPORTED }
        C_DigestUpdate = { _, _, _ in CKR_FUNCTION_NOT_SUPPORTED }
        C_DigestKey = { _, _ in CKR_FUNCTION_NOT_SUPPORTED }
        C_DigestFinal = { _, _, _ in CKR_FUNCTION_NOT_SUPPORTED }
        C_SignRecoverInit = { _, _, _ in CKR_FUNCTION_NOT_SUPPORTED }
        C_SignRecover = { _, _, _, _, _ in CKR_FUNCTION_NOT_SUPPORTED }
        C_VerifyInit = { _, _, _ in CKR_FUNCTION_NOT_SUPPORTED }
        C_Verify = { _, _, _, _, _ in CKR_FUNCTION_NOT_SUPPORTED }
        C_VerifyUpdate = { _, _, _ in CKR_FUNCTION_NOT_SUPPORTED }
        C_VerifyFinal = { _, _, _ in CKR_FUNCTION_NOT_SUPPORTED }
        C_VerifyRecoverInit = { _, _, _ in CKR_FUNCTION_NOT_SUPPORTED }
        C_VerifyRecover = { _, _, _, _, _ in CKR_FUNCTION_NOT_SUPPORTED }
        C_DigestEncryptUpdate = { _, _, _, _, _ in CKR_FUNCTION_NOT_SUPPORTED }
        C_DecryptDigestUpdate = { _, _, _, _, _ in CKR_FUNCTION_NOT_SUPPORTED }
        C_SignEncryptUpdate = { _, _, _, _, _ in CKR_FUNCTION_NOT_SUPPORTED }
        C_DecryptVerifyUpdate = { _, _, _, _, _ in CKR_FUNCTION_NOT_SUPPORTED }
        C_WrapKey = { _, _, _, _, _, _ in CKR_FUNCTION_NOT_SUPPORTED }
        C_WaitForSlotEvent = { _, _, _ in CKR_FUNCTION_NOT_SUPPORTED }
        C_InitToken = { slot, _, _, _ in
            Calls.run {
                _ = try $0.token(in: slot)
                throw ReturnValue(CKR_TOKEN_WRITE_PROTECTED)
            }
        }
        C_SeedRandom = { session, _, _ in
            Calls.run(in: session) { _ in throw ReturnValue(CKR_RANDOM_SEED_NOT_SUPPORTED) }
        }
        C_GetFunctionStatus = { _ in CKR_FUNCTION_NOT_PARALLEL }
        C_CancelFunction = { _ in CKR_FUNCTION_NOT_PARALLEL }
    }
}
