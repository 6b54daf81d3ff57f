import FoundationEssentials
import HardwareKeys
import HardwareKeysPrimitives
import HardwareKeysTPM2Wire

extension Workspace {
    static let ownerPasswordRemedy =
        "Run `hwkey setup` once with that password, which stores the parent key in the TPM."

    /// Finds the very key that `reference` names.
    func selectParent(_ reference: ParentReference) throws -> ESYS.Object {
        if let parent, parent.name == reference.name { return parent }
        let handle = reference.handle == TPMHandle.owner ? TPMHandle.storageRootKey : reference.handle
        if let found = try findParent(tryingFirst: handle, where: { $0.name == reference.name }) { return found }
        let caveat = try Lockout(reading: bus).hasOwnerPassword && persistentParent(where: \.looksStandard) != nil
        throw Refusal(
            .foreignKey,
            "The key was made by another TPM, or by this one before it was cleared. Only the TPM that made it can use it."
                + (caveat
                    ? " If it worked here until an owner password was set, run `hwkey setup` with that password." : ""))
    }

    /// The parent for new keys: the one at 0x81000001 if it is fit, else the standard one.
    func defaultParent() throws -> ParentReference {
        if let parent, parentIsDefault { return try reference(to: parent) }
        guard let found = try findParent(tryingFirst: TPMHandle.storageRootKey, where: \.isFitParent) else {
            throw HardwareKeyError.badResponse("the parent key is not the one asked for")
        }
        parentIsDefault = true
        return try reference(to: found)
    }

    /// Any key to salt to. The null hierarchy has no password, so it serves when the owner's is in the way.
    func saltingKey() throws -> ParentReference {
        if let parent { return try reference(to: parent) }
        do {
            return try defaultParent()
        } catch let refusal as Refusal where refusal.error.code == .ownerPasswordRequired {
            let key = try esys.createPrimary(.standardParent, in: ESYS.nullHierarchy)
            parent = key
            return try reference(to: key)
        }
    }

    /// The parent that a TSS2 key file means by `handle`; nil when nothing is there.
    func parent(meantBy handle: UInt32) throws -> ParentReference? {
        let found =
            handle == TPMHandle.owner
            ? try findParent(tryingFirst: nil, where: \.looksStandard)
            : try persistentParent(at: handle) { $0.publicArea != nil }
        return found.map { ParentReference(handle: handle, name: $0.name) }
    }

    func dropParent() throws {
        parentIsDefault = false
        if let old = parent.take() { try release(old) }
    }

    func release(_ object: ESYS.Object) throws {
        if object.isPersistent { esys.forget(object.handle) } else { try esys.flush(object.handle) }
    }

    /// The first persistent storage key that `isWanted`, which becomes the parent.
    func persistentParent(where isWanted: (ESYS.Object) -> Bool) throws -> ESYS.Object? {
        for handle in try bus.handles(from: TPMHandle.storageKeys.lowerBound)
        where TPMHandle.storageKeys.contains(handle) {
            if let found = try persistentParent(at: handle, where: isWanted) { return found }
        }
        return nil
    }

    func persistentParent(at handle: UInt32, where isWanted: (ESYS.Object) -> Bool) throws -> ESYS.Object? {
        // First, because ESYS would hand out the old parent's object again, and closing one would close both.
        try dropParent()
        return try keepAsParent(try esys.object(at: handle), if: isWanted)
    }

    private func findParent(tryingFirst handle: UInt32?, where isWanted: (ESYS.Object) -> Bool) throws -> ESYS.Object? {
        if let handle, let found = try persistentParent(at: handle, where: isWanted) { return found }
        try dropParent()
        do {
            return try keepAsParent(try esys.createPrimary(.standardParent, in: ESYS.ownerHierarchy), if: isWanted)
        } catch let status as ResponseCode where status.matches(ResponseCode.badAuth) {
            if let found = try persistentParent(where: { $0.looksStandard && isWanted($0) }) { return found }
            guard try persistentParent(where: \.looksStandard) != nil else {
                throw Refusal(
                    .ownerPasswordRequired, "The TPM has an owner password. \(Self.ownerPasswordRemedy)", status)
            }
            return nil
        }
    }

    private func keepAsParent(_ object: ESYS.Object?, if isWanted: (ESYS.Object) -> Bool) throws -> ESYS.Object? {
        guard let object else { return nil }
        guard isWanted(object) else {
            try release(object)
            return nil
        }
        parent = object
        return object
    }

    func reference(to object: ESYS.Object) throws -> ParentReference {
        ParentReference(
            handle: object.isPersistent ? try esys.tpmHandle(of: object.handle) : TPMHandle.owner, name: object.name)
    }
}

extension ESYS.Object {
    /// Another `unique` field in the template gives another key that looks the same. Only its name tells them apart.
    var looksStandard: Bool { publicArea?.matches(template: .standardParent) ?? false }

    /// Without noDA, lockout would block the keys under it, and a password on it would cost tries.
    var isFitParent: Bool { publicArea?.attributes.isSuperset(of: PublicArea.standardParent.attributes) ?? false }
}
