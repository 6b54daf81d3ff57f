package import FoundationEssentials

/// Who signs the policies that TPM2_PolicyAuthorize takes. Its name goes into keys' policies, so it must never change.
package struct PolicyAuthority: Hashable, Sendable {
    package let key: PublicArea
    /// What follows the policy in the signed message.
    package let reference: Data

    package init(point: Data) { (key, reference) = (.verificationKey(point: point), ApprovalReference.boot) }
}
