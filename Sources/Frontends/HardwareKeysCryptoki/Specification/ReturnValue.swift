import CHardwareKeysPKCS11
import HardwareKeys

/// A CKR_ value of PKCS #11 2.40.
package struct ReturnValue: Error, Equatable {
    package let rawValue: UInt

    package init(_ rawValue: UInt) { self.rawValue = rawValue }

    /// The nearest that the specification has. It says little, so the error itself belongs in a log.
    package init(for error: any Error) {
        switch error.hardwareKeyCode {
        case .wrongPIN?: self.init(CKR_PIN_INCORRECT)
        case .lockedOut?: self.init(CKR_PIN_LOCKED)
        case .pinRequired?: self.init(CKR_USER_NOT_LOGGED_IN)
        case .usageNotPermitted?: self.init(CKR_KEY_FUNCTION_NOT_PERMITTED)
        case let code? where code.category == .hardware: self.init(CKR_DEVICE_ERROR)
        default: self.init(CKR_FUNCTION_FAILED)
        }
    }
}
