package import FoundationEssentials

/// Whoever must sign a fresh challenge of the hardware's for a condition to be met.
package struct Signer: Hashable, Sendable {
    package let kind: Condition.Kind
    package let key: P256PublicKey
    /// What ends each challenge, and is part of the key's policy. Nil for that of an approver.
    package var reference: Data?
    /// The longest nonce that it signs.
    package var nonceByteCount = 32
    /// What is thrown when it takes too long.
    var timeoutCode = HardwareKeyError.Code.notApproved
}

extension AccessControl {
    /// In the order in which they are asked, which is also their order in a policy.
    package var signers: [Signer] {
        get throws { try all.compactMap { try $0.signer } }
    }

    package var approvingKeys: [P256PublicKey] { all.compactMap(\.approvingKey) }
}
