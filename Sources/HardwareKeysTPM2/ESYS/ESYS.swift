import CHardwareKeysTSS
import FoundationEssentials
import Glibc
import HardwareKeys
import HardwareKeysPrimitives
import HardwareKeysTPM2Wire

/// The owner of an ESYS context. After any error but a TPM's own response code, the context is of no more use.
final class ESYS {
    typealias Handle = UInt32

    static let none: Handle = ESYS_TR_NONE
    static let password: Handle = ESYS_TR_PASSWORD
    static let ownerHierarchy: Handle = ESYS_TR_RH_OWNER
    static let endorsementHierarchy: Handle = ESYS_TR_RH_ENDORSEMENT
    static let nullHierarchy: Handle = ESYS_TR_RH_NULL

    /// TSS2_ESYS_RC_GENERAL_FAILURE.
    static let generalFailure: TSS2_RC = 0x7_0001

    private(set) var context: OpaquePointer?
    private let bridge: TCTIBridge

    private static let logging: Void = { setenv("TSS2_LOG", "all+none", 0) }()

    /// tpm2-tss prints every error unless this is set before its first use. A user's own value stays.
    static func silenceLogging() { logging }

    init(bus: Bus) throws {
        Self.silenceLogging()
        bridge = TCTIBridge(bus: bus)
        try Self.check(Esys_Initialize(&context, bridge.context, nil))
    }

    deinit {
        if context != nil { Esys_Finalize(&context) }
    }

    static func check(_ status: TSS2_RC) throws {
        guard status != 0 else { return }
        let code = ResponseCode(status)
        // ESYS has no code of its own for failed cryptography, and some of it passes for a malformed response.
        if code.tpmCode == nil, OpenSSL.hasPendingError || status == generalFailure {
            throw OpenSSL.failure("compute for tpm2-tss")
        }
        throw code
    }

    /// Checks the outcome of a call that went to the TPM.
    func finish(_ status: TSS2_RC) throws {
        if let failure = bridge.finishCall() { throw failure }
        try Self.check(status)
    }

    func flush(_ handle: Handle) throws { try finish(Esys_FlushContext(context, handle)) }

    /// Forgets a persistent handle without touching the TPM.
    func forget(_ handle: Handle) {
        var handle = handle
        _ = Esys_TR_Close(context, &handle)
    }

    func tpmHandle(of handle: Handle) throws -> UInt32 {
        var number: UInt32 = 0
        try Self.check(Esys_TR_GetTpmHandle(context, handle, &number))
        return number
    }

    /// Lends ESYS an auth value, and overwrites it afterwards.
    func withAuth<Value>(_ auth: SecretBuffer?, for handle: Handle, _ body: () throws -> Value) throws -> Value {
        guard let auth else { return try body() }
        return try Arena.with { arena in
            try Self.check(Esys_TR_SetAuth(context, handle, try arena.sized(auth)))
            defer { _ = Esys_TR_SetAuth(context, handle, arena.zeroed()) }
            return try body()
        }
    }
}

extension ResponseCode {
    var explanation: String { "\(rawValue.hexLiteral), \(String(cString: Tss2_RC_Decode(rawValue)).escaped)" }
}
