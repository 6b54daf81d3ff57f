package import FoundationEssentials
import HardwareKeys
import HardwareKeysCrypto
import HardwareKeysEncoding
import HardwareKeysProvenance
package import HardwareKeysTPM2Wire

/// The key that wraps ours. Its name pins it, so that sessions are never salted to an impostor.
package struct ParentReference: Hashable, Sendable {
    /// A persistent handle, or the owner hierarchy for the standard parent.
    package let handle: UInt32
    let name: Data
    /// Set for a delivery parent, and for another tool's that has to be derived.
    var recipe: ParentRecipe?

    var countsTries: Bool { recipe?.countsTries ?? false }
    var isForDelivery: Bool {
        get throws { try recipe?.template.isDeliveryParent ?? false }
    }
}

/// What a key's `dataRepresentation` holds.
package struct WrappedKey: Sendable {
    /// There never was a version 2.
    private static let format = StoredFormat("HWKT", version: 4, reading: [1, 3], name: "TPM key file")

    package let parent: ParentReference
    package let publicArea: PublicArea
    package var privateArea: Data
    /// Made by another tool, which may pair PIN and lockout protection as it likes.
    let isAdopted: Bool
    let attributes: KeyAttributes
    /// There exactly when the key is revocable.
    let counter: KeyCounter?
    let policy: KeyPolicy?

    var usage: KeyUsage { attributes.options.usage }
    var accessControl: AccessControl { attributes.options.accessControl }

    /// Refuses labels that the public area, which the TPM protects, does not bear out.
    init(
        parent: ParentReference, publicArea: PublicArea, privateArea: Data, accessControl: AccessControl,
        counter: KeyCounter? = nil, isAdopted: Bool = false
    ) throws {
        self.counter = counter
        self.parent = parent
        self.publicArea = publicArea
        self.privateArea = privateArea
        self.isAdopted = isAdopted
        let options = try publicArea.options(under: accessControl, counter?.bound)
        var found = try publicArea.keyAttributes(options)
        found.revocationID = try counter?.identity
        attributes = found
        policy = try KeyPolicy(options, origin: attributes.origin, counter: counter?.bound)
        let hasFitParent = parent.handle == TPMHandle.owner || TPMHandle.isPersistent(parent.handle)
        guard !usage.isEmpty, privateArea.count <= 1536, hasFitParent, try isAsLabelled else {
            throw Failure.malformed("The key's labels do not match its public area.")
        }
    }

    private var isAsLabelled: Bool {
        get throws {
            guard accessControl.isRevocable == (counter != nil) else { return false }
            if attributes.origin == .imported, try !parent.isForDelivery || usage == .unsealing { return false }
            guard isGeneratedKeyPair else {
                return publicArea.matches(
                    template: try .template(for: attributes.options, origin: attributes.origin, counter: counter?.bound)
                )
            }
            guard isAdopted || countsTries == accessControl.requiresPIN else { return false }
            if let policy { return try policy.governs(publicArea) }
            return publicArea.attributes.contains(.userWithAuth) && publicArea.authPolicy.isEmpty
        }
    }

    var isGeneratedKeyPair: Bool { attributes.origin == .generated && attributes.anyPublicKey != nil }

    package init(parsing data: Data) throws {
        guard !data.starts(with: "HWKC".utf8) else {
            throw HardwareKeyError(
                .foreignKey, advising: "This key belongs to the key service. Use it through \(step: .useService).")
        }
        let isLater = Self.format.version(of: data) > 1
        self = try Self.format.parse(data, damaged: HardwareKeyError.damagedKey) { reader in
            let parent = try ParentReference(
                handle: reader.integer(), name: reader.sized(), recipe: isLater ? ParentRecipe(from: &reader) : nil)
            let (publicArea, privateArea) = (try PublicArea(parsing: reader.sized()), try reader.sized())
            let access = try AccessControl(from: &reader)
            return try WrappedKey(
                parent: parent, publicArea: publicArea, privateArea: privateArea, accessControl: access,
                counter: access.isRevocable ? KeyCounter(from: &reader) : nil, isAdopted: reader.flag())
        }
    }

    /// Any other key might have a password, and count the tries that are made without it.
    init(parsingAttestationKey data: Data) throws {
        try self.init(parsing: data)
        guard publicArea.matches(template: .attestationKey) else {
            throw HardwareKeyError(.damaged, "The enrollment's key is no attestation key. Enroll again.")
        }
    }

    package var encoded: Data {
        get throws {
            var body =
                try Data(bigEndian: parent.handle) + parent.name.sized + (parent.recipe?.encoded ?? ParentRecipe.absent)
            body +=
                try publicArea.encoded.sized + privateArea.sized + accessControl.encoded + (counter?.encoded ?? Data())
            body.append(flag: isAdopted)
            return try Self.format.frame(body)
        }
    }

    /// Whether a failed authorization counts toward the TPM's lockout.
    var countsTries: Bool { !publicArea.attributes.contains(.noDA) }

    var isBlockedByLockout: Bool { countsTries || parent.countsTries }
}

extension PublicArea {
    fileprivate func options(under access: AccessControl, _ counter: CounterLimit?) throws -> KeyOptions {
        let usage = try usage(under: access, counter)
        guard let algorithm = shape.flatMap(KeyAlgorithm.init) else {
            guard publicBytes == nil else { throw Failure.malformed("The key's algorithm is not known.") }
            return KeyOptions(usage: usage, accessControl: access)
        }
        return KeyOptions(algorithm: algorithm, usage: usage.intersection(algorithm.usages[0]), accessControl: access)
    }

    private func usage(under access: AccessControl, _ counter: CounterLimit?) throws -> KeyUsage {
        if case .sealedData = key { return .unsealing }
        guard case .hmac = key else {
            return [attributes.contains(.sign) ? .signing : [], attributes.contains(.decrypt) ? .agreement : []]
        }
        let forDeriving = try Self.template(
            for: KeyOptions(usage: .derivation, accessControl: access), origin: origin, counter: counter)
        return authPolicy == forDeriving.authPolicy ? .derivation : .mac
    }
}
