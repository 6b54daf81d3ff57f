import FoundationEssentials
package import HardwareKeys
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
