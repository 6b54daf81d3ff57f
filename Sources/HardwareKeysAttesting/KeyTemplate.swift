import FoundationEssentials
package import HardwareKeys
package import HardwareKeysCrypto
package import HardwareKeysTPM2Wire

// How a key's options look to a TPM, and so in an attestation.

extension PublicArea {
    package static func template(for options: KeyOptions) throws -> PublicArea {
        var template = PublicArea(attributes: .resident)
        if options.usage.contains(.signing) { template.attributes.insert(.sign) }
        if options.usage.contains(.agreement) { template.attributes.insert(.decrypt) }
        // With no PIN there is nothing to guess, so lockout would only get in the way.
        if !options.accessControl.requiresPIN { template.attributes.insert(.noDA) }
        let policy = try KeyPolicy(options.accessControl)
        template.authPolicy = try policy?.digest ?? Data()
        template.attributes.insert(policy == nil ? .userWithAuth : .adminWithPolicy)
        return template
    }

    package func holding(_ publicKey: P256PublicKey) -> PublicArea {
        var area = self
        area.key = Key(publicKey)
        return area
    }

    /// ESYS hashes long values in some calls and not in others. Short ones stay as they are, as other tools expect.
    package func authValue(for pin: PIN) throws -> SecretBuffer {
        guard pin.bytes.count > nameHash.byteCount else { return pin.bytes.buffer }
        var digest = try nameHash.digest(pin.bytes)
        defer { digest.wipe() }
        return SecretBuffer(digest)
    }
}

extension PublicArea.Key {
    package init(_ publicKey: P256PublicKey) { self = .ecc(curve: TPMCurve.nistP256, x: publicKey.x, y: publicKey.y) }
}

extension AccessControl {
    package var policyAuthority: PolicyAuthority? {
        get throws {
            guard let kernelAuthority else {
                return bootAuthority.map { PolicyAuthority(point: $0.x963Representation) }
            }
            // Each discards the policy before it, so the TPM would demand only one.
            guard bootAuthority == nil else {
                throw HardwareKeyError(
                    .unsupported, "A key can have a boot authority or a kernel authority. Choose one.")
            }
            return PolicyAuthority(rsaModulus: kernelAuthority.modulus, exponent: kernelAuthority.exponent)
        }
    }
}

extension KeyPolicy {
    package init?(_ access: AccessControl) throws {
        self.init(
            requiresPIN: access.requiresPIN, registers: access.bootState?.registers,
            bootAuthority: try access.policyAuthority, approver: access.approver?.x963Representation)
    }
}
