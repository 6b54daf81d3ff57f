package import FoundationEssentials
import HardwareKeys
import HardwareKeysAttesting
import HardwareKeysCrypto
import HardwareKeysEncoding
package import HardwareKeysTPM2Wire

/// The key that wraps ours. Its name pins it, so that sessions are never salted to an impostor.
package struct ParentReference: Hashable, Sendable {
    /// A persistent handle, or the owner hierarchy for the standard parent.
    package let handle: UInt32
    let name: Data
    /// Set for another tool's parent that has to be derived.
    var recipe: ParentRecipe?

    var countsTries: Bool { recipe?.countsTries ?? false }
}

/// What a key's `dataRepresentation` holds.
package struct WrappedKey: Sendable {
    private static let format = StoredFormat("HWKT", version: 1, name: "TPM key file")
    /// Only for a key that version 1 cannot hold. There is no version 2, which release 0.1.0's tests take for unknown.
    private static let laterFormat = StoredFormat("HWKT", version: 3, name: "TPM key file")

    package let parent: ParentReference
    package let publicArea: PublicArea
    package var privateArea: Data
    let accessControl: AccessControl
    /// Made by another tool, which may pair PIN and lockout protection as it likes.
    let isAdopted: Bool
    let publicKey: P256PublicKey
    let policy: KeyPolicy?

    /// Refuses labels that the public area, which the TPM protects, does not bear out.
    init(
        parent: ParentReference, publicArea: PublicArea, privateArea: Data, accessControl: AccessControl,
        isAdopted: Bool = false
    ) throws {
        self.parent = parent
        self.publicArea = publicArea
        self.privateArea = privateArea
        self.accessControl = accessControl
        self.isAdopted = isAdopted
        publicKey = try P256PublicKey(x963Representation: publicArea.point ?? Data())
        policy = try KeyPolicy(accessControl)
        let attributes = publicArea.attributes
        guard attributes.isSuperset(of: .resident), !usage.isEmpty, privateArea.count <= 1024,
            parent.handle == TPMHandle.owner || TPMHandle.isPersistent(parent.handle),
            isAdopted || attributes.contains(.noDA) != accessControl.requiresPIN,
            try policy?.governs(publicArea) ?? (attributes.contains(.userWithAuth) && publicArea.authPolicy.isEmpty)
        else { throw Failure.malformed("The key's labels do not match its public area.") }
    }

    package init(parsing data: Data) throws {
        func damaged(_ reason: String) -> any Error {
            HardwareKeyError(.damaged, "The key file is damaged: \(reason). Restore it from a backup.")
        }
        let hasRecipe = Self.laterFormat.isClaimed(by: data)
        self = try (hasRecipe ? Self.laterFormat : Self.format).parse(data, damaged: damaged) { reader in
            try WrappedKey(
                parent: ParentReference(
                    handle: reader.integer(), name: reader.sized(),
                    recipe: hasRecipe ? ParentRecipe(from: &reader) : nil),
                publicArea: PublicArea(parsing: reader.sized()), privateArea: reader.sized(),
                accessControl: AccessControl(from: &reader), isAdopted: reader.flag())
        }
    }

    package var encoded: Data {
        get throws {
            let fitsFirstFormat = parent.recipe == nil && accessControl.fitsFirstFormats
            var body = try Data(bigEndian: parent.handle) + parent.name.sized
            if !fitsFirstFormat { body += try parent.recipe?.encoded ?? ParentRecipe.absent }
            body +=
                try publicArea.encoded.sized + privateArea.sized + accessControl.encoded
            body.append(flag: isAdopted)
            return try (fitsFirstFormat ? Self.format : Self.laterFormat).frame(body)
        }
    }

    var usage: KeyUsage {
        [
            publicArea.attributes.contains(.sign) ? .signing : [],
            publicArea.attributes.contains(.decrypt) ? .agreement : [],
        ]
    }

    /// Whether a failed authorization counts toward the TPM's lockout.
    var countsTries: Bool { !publicArea.attributes.contains(.noDA) }

    var isBlockedByLockout: Bool { countsTries || parent.countsTries }
}
