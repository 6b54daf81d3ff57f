import FoundationEssentials
import HardwareKeys
import HardwareKeysAttesting
import HardwareKeysCrypto
import HardwareKeysEncoding
import HardwareKeysTPM2Wire

/// An authority's signature over the policy of one boot state, as the TPM takes it.
struct SignedPolicy: Hashable, Sendable {
    let authority: PolicyAuthority
    let state: BootState
    /// A TPMT_SIGNATURE.
    let signature: Data

    var policy: Data {
        get throws { try KeyPolicy.approvedPolicy(registers: state.registers) }
    }

    var signedDigest: Data {
        get throws { try Hash.sha256.digest(policy + authority.reference) }
    }
}

extension SignedPolicy {
    init(_ approval: BootApproval) throws {
        self.init(
            authority: PolicyAuthority(point: approval.authority.x963Representation), state: approval.state,
            signature: try approval.signature.tpmRepresentation)
    }
}

extension P256Signature {
    var tpmRepresentation: Data {
        get throws {
            try Data(bigEndian: TPMAlgorithm.ecdsa) + Data(bigEndian: TPMAlgorithm.sha256) + r.sized + s.sized
        }
    }
}
