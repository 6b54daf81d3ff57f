import FoundationEssentials
import HardwareKeys
import HardwareKeysProvenance
import HardwareKeysTPM2Wire

extension TPM2KeyStore {
    /// Sends the key to this TPM in a parcel, so that it crosses the bus encrypted.
    func importKey(_ request: KeyImportRequest) async throws -> Data {
        let key = try ExistingKey(secret: request.secret, of: request.options.algorithm)
        try await checkWouldProtect(request.options.accessControl, pin: request.pin)
        let address = try await deliveryKey(for: Data())
        return try await withNewCounter(for: request.options.accessControl) { counter in
            let parcel = try Parcel(
                key, options: request.options, pin: request.pin, to: address, counter: counter?.bound)
            return try await accept(parcel, for: Data(), counter: counter)
        }
    }

    /// The key to which senders wrap parcels.
    func deliveryKey(for recipient: Data) async throws -> P256PublicKey {
        try await tpm.run(repeating: .safe) { workspace in
            let parent = try workspace.selectDeliveryParent(for: recipient)
            // Nothing else authenticates the TPM's answer, and keys that are sent to a garbled address are lost.
            try workspace.prove(try workspace.policySession(saltedTo: parent.reference))
            return try P256PublicKey(x963Representation: parent.publicArea.point ?? Data())
        }
    }

    /// Has the TPM open a parcel.
    func acceptParcel(_ parcel: Data, for recipient: Data) async throws -> Data {
        try await checkIsAmongOwnKeys()
        return try await accept(try Parcel(parsing: parcel), for: recipient)
    }

    private func accept(_ parcel: Parcel, for recipient: Data, counter: KeyCounter? = nil) async throws -> Data {
        let key = try await tpm.run(repeating: .safe) {
            try $0.accept(parcel, for: recipient, counter: counter).encoded
        }
        await bootHistory?.remember(parcel.options.accessControl.bootState)
        return key
    }
}

extension Workspace {
    struct DeliveryParent {
        let handle: ESYS.Handle
        let publicArea: PublicArea
        let reference: ParentReference
    }

    func selectDeliveryParent(for recipient: Data) throws -> DeliveryParent {
        let recipe = ParentRecipe(hierarchy: TPMHandle.owner, template: try .deliveryParent(for: recipient))
        let isSelected =
            parent != nil && lastDeliveryParent?.recipient == recipient && lastDeliveryParent?.name == parent?.name
        let key = try (isSelected ? parent : nil) ?? find(recipe, recipient)
        guard let area = key.publicArea, try area.isDeliveryParent else {
            throw HardwareKeyError.badResponse("the parent key is not the one asked for")
        }
        lastDeliveryParent = (recipient, key.name)
        let reference = ParentReference(handle: TPMHandle.owner, name: key.name, recipe: recipe)
        return DeliveryParent(handle: key.handle, publicArea: area, reference: reference)
    }

    func storedDeliveryParent() throws -> ESYS.Object? {
        let template = try PublicArea.deliveryParent()
        return try persistentParent { $0.publicArea?.matches(template: template) == true }
    }

    func satisfyDeliveryParent(in session: ESYS.Handle, for command: CommandCode) throws {
        try esys.policyCommandCode(session, command)
        try esys.policyOR(session, branches: try PublicArea.deliveryBranches)
    }

    static func deliveryNeedsSetup(_ status: ResponseCode) -> Refusal {
        Refusal(
            .ownerPasswordRequired,
            advising:
                "The TPM has an owner password, so the parent of imported keys cannot be derived. Use \(step: .setUpForImports) once "
                + "with that password. Deliveries to the key service's callers need it empty.", status)
    }

    /// Only behind an owner password is a stored key taken on trust. Nothing tells whose it is, so it is no recipient's.
    private func find(_ recipe: ParentRecipe, _ recipient: Data) throws -> ESYS.Object {
        do {
            return try derive(recipe)
        } catch let refusal as Refusal where recipient.isEmpty {
            guard let stored = try storedDeliveryParent() else { throw refusal }
            return stored
        }
    }

    /// In a salted session: a garbled response would be a key that never loads.
    fileprivate func accept(_ parcel: Parcel, for recipient: Data, counter: KeyCounter?) throws -> WrappedKey {
        let access = parcel.options.accessControl
        try checkCanEnforce(access)
        try freeSlot()
        let parent = try selectDeliveryParent(for: recipient)
        let session = try policySession(saltedTo: parent.reference).handle
        try satisfyDeliveryParent(in: session, for: .import)
        do {
            let privateArea = try bus.making(parcel.options.algorithm) {
                try esys.import(
                    parcel.publicArea, duplicate: parcel.duplicate, encryptedSeed: parcel.encryptedSeed,
                    under: parent.handle, session: session)
            }
            return try WrappedKey(
                parent: parent.reference, publicArea: parcel.publicArea, privateArea: privateArea,
                accessControl: access, counter: counter)
        } catch let status as ResponseCode where status.blamesParameter {
            try flush(&policySession)
            throw Refusal(Parcel.forOtherHardware.code, advising: Parcel.forOtherHardware.explanation, status)
        } catch let refusal as Refusal {
            try flush(&policySession)
            throw refusal
        }
    }
}
