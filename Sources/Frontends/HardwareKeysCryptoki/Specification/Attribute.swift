import CHardwareKeysPKCS11
package import FoundationEssentials

/// A CKA_ value of PKCS #11 2.40.
package typealias Attribute = UInt

extension Attribute {
    static let rsaSecrets = CKA_PRIVATE_EXPONENT...CKA_COEFFICIENT
    /// CKA_PROFILE_ID, of version 3.0.
    static let profileID: Attribute = 0x601
}

/// Attributes and their values, as a program gives them.
package typealias Template = [(attribute: Attribute, value: Data)]

/// The forms of attributes' values.
extension Data {
    static let yes = Data([1])
    static let no = Data([0])

    static func flag(_ isSet: Bool) -> Data { isSet ? yes : no }
    static func number(_ number: UInt) -> Data { Swift.withUnsafeBytes(of: number) { Data($0) } }
}
