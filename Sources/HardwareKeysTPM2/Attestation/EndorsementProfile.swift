import FoundationEssentials
import HardwareKeys
import HardwareKeysPrimitives
import HardwareKeysTPM2Wire

/// One of the endorsement keys of the TCG EK Credential Profile: where its certificate is, and how to derive it.
struct EndorsementProfile {
    let kind: EndorsementKeyKind
    let certificateIndex: UInt32

    /// ECC first, because a chip takes many seconds to derive an RSA key.
    static let all = [
        EndorsementProfile(kind: .p256, certificateIndex: 0x01c0_000a),
        EndorsementProfile(kind: .p256, certificateIndex: 0x01c0_0014),
        EndorsementProfile(kind: .p384, certificateIndex: 0x01c0_0016),
        EndorsementProfile(kind: .rsa2048, certificateIndex: 0x01c0_0002),
        EndorsementProfile(kind: .rsa2048, certificateIndex: 0x01c0_0012),
    ]
    static let intermediateIndices: ClosedRange<UInt32> = 0x01c0_0100...0x01c0_01ff
    static let persistentHandles: ClosedRange<UInt32> = 0x8101_0000...0x8101_00ff

    private static let policyB256 = "ca3d0a99a2b93906f7a3342414efcfb3a385d44cd1fd459089d19b5071c0b7a0"
    private static let policyB384 =
        "b26e7d28d11a50bc53d882bcf5fd3a1a074148bb35d3b4e4cb1c0ad9bde419cacb47ba09699646150f9fc000f3f80e12"

    var isLowRange: Bool { certificateIndex < 0x01c0_0012 }

    /// Where a maker who departs from the default template stores its own, and a nonce for it.
    var templateIndex: UInt32 { certificateIndex + (isLowRange ? 2 : 1) }
    var nonceIndex: UInt32? { isLowRange ? certificateIndex + 1 : nil }

    func template(stored: Data? = nil, nonce: Data? = nil) throws -> PublicArea {
        var template = try stored.map(PublicArea.init(parsing:)) ?? defaultTemplate()
        if let nonce { template.key = key(unique: nonce) }
        return template
    }

    private func defaultTemplate() throws -> PublicArea {
        var template = PublicArea(
            attributes: [.resident, .adminWithPolicy, .restricted, .decrypt], key: key(unique: Data()))
        template.aesKeyBits = kind == .p384 ? 256 : 128
        template.nameAlgorithm = kind == .p384 ? TPMAlgorithm.sha384 : TPMAlgorithm.sha256
        if isLowRange {
            var policy = PolicyDigest()
            try policy.extend(.policySecret, name: Data(bigEndian: TPMHandle.endorsement), reference: Data())
            template.authPolicy = policy.value
        } else {
            template.attributes.insert(.userWithAuth)
            template.authPolicy = Data(hex: kind == .p384 ? Self.policyB384 : Self.policyB256) ?? Data()
        }
        return template
    }

    /// The low range fills `unique` with zeros; the high range leaves it empty.
    private func key(unique: Data) -> PublicArea.Key {
        func filled(_ bytes: Data, _ width: Int) -> Data {
            isLowRange ? (bytes + Data(count: width)).prefix(width) : Data()
        }
        switch kind {
        case .rsa2048: return .rsa(bits: 2048, exponent: 0, modulus: filled(unique, 256))
        case .p256: return .ecc(curve: TPMCurve.nistP256, x: filled(unique, 32), y: filled(Data(), 32))
        case .p384: return .ecc(curve: TPMCurve.nistP384, x: Data(), y: Data())
        }
    }
}

extension Workspace {
    func endorsementIndices() throws -> [UInt32] { try bus.handles(from: 0x01c0_0000) }

    func certifiedEndorsementProfiles() throws -> [EndorsementProfile] {
        let indices = try endorsementIndices()
        return EndorsementProfile.all.filter { indices.contains($0.certificateIndex) }
    }
}
