public import HardwareKeys
import HardwareKeysCrypto
import HardwareKeysEncoding
import HardwareKeysSystem
import HardwareKeysTPM2Wire

extension TPM2KeyStore {
    /// Where ``setUp(ownerPassword:)`` found or put the storage root key (SRK).
    public struct Setup: Sendable, Codable, Equatable {
        /// The persistent handle: 0x81000001, unless another key was there.
        package let handle: UInt32
        /// False when it was there already.
        public let isNew: Bool
    }

    /// Stores the storage root key (SRK) in the TPM, so that keys load faster and do not depend on the owner password.
    ///
    /// It never evicts anything: when 0x81000001 holds another key, it takes a free handle from 0x81000100 up.
    ///
    /// - Parameter ownerPassword: Called only if the TPM has an owner password. Return nil if you do not have it.
    @discardableResult
    public func setUp(ownerPassword: () async throws -> PIN? = { nil }) async throws -> Setup {
        try await store(.standardParent, at: [TPMHandle.storageRootKey] + TPMHandle.spareStorageKeys, ownerPassword) {
            try $0.standardParentHandle()
        }
    }

    /// Stores the parent of imported and delivered keys too, at a free handle from 0x81000100 up, for the same reasons.
    ///
    /// - Parameter ownerPassword: Called only if the TPM has an owner password. Return nil if you do not have it.
    @discardableResult
    public func setUpForImports(ownerPassword: () async throws -> PIN? = { nil }) async throws -> Setup {
        try await store(try .deliveryParent(), at: Array(TPMHandle.spareStorageKeys), ownerPassword) { workspace in
            try workspace.storedDeliveryParent().map { try workspace.esys.tpmHandle(of: $0.handle) }
        }
    }

    /// - Parameter findStored: For when the owner password is not to be had.
    private func store(
        _ template: PublicArea, at candidates: [UInt32], _ ownerPassword: () async throws -> PIN?,
        findStored: @escaping @Sendable (Workspace) throws -> UInt32?
    ) async throws -> Setup {
        try await observing("setUp") {
            let needsPassword = try await tpm.run(repeating: .safe) { try Lockout(reading: $0.bus).hasOwnerPassword }
            let password = needsPassword ? try await ownerPassword() : nil
            if needsPassword, password == nil {
                let handle = try await tpm.run(repeating: .safe, findStored)
                guard let handle else {
                    throw HardwareKeyError(
                        .ownerPasswordRequired,
                        advising: "The TPM has an owner password, and setting up needs it (\(step: .ownerPassword)).")
                }
                return Setup(handle: handle, isNew: false)
            }
            try Limit.check(password?.bytes.count ?? 0, atMost: 64, "The owner password")
            // A second run finds the key that the first stored, and stores no other.
            return try await tpm.run(repeating: .safe) {
                try $0.persist(template, at: candidates, password?.bytes.buffer)
            }
        }
    }
}

extension Workspace {
    /// Behind an owner password the key cannot be derived to compare, so one that looks like it is taken for it.
    func standardParentHandle() throws -> UInt32? {
        do {
            return try parent(meantBy: TPMHandle.owner).flatMap { try persistentHandle(ofKeyNamed: $0) }
        } catch let refusal as Refusal where refusal.error.code == .ownerPasswordRequired {
            return nil
        }
    }

    private func persistentHandle(ofKeyNamed key: ParentReference) throws -> UInt32? {
        try freeSlot()
        return try persistentParent { $0.name == key.name }.map { try esys.tpmHandle(of: $0.handle) }
    }

    fileprivate func persist(_ template: PublicArea, at candidates: [UInt32], _ password: SecretBuffer?) throws
        -> TPM2KeyStore.Setup
    {
        let full = Refusal(
            .hardwareFailure, "The TPM has no room for a persistent key. Remove one that you no longer need.")
        let session = try anySession()
        try prove(session)
        standardParent = nil
        try dropParent()
        try freeSlot()
        do {
            return try esys.withAuth(password, for: ESYS.ownerHierarchy) {
                let key = try esys.createPrimary(template, in: ESYS.ownerHierarchy, session: session.handle)
                return try cleaningUp {
                    try release(key)
                } after: {
                    // The stored key is cheaper behind the kernel.
                    try savedContexts?.entry(forParentNamed: key.name)?.remove()
                    if let existing = try persistentHandle(ofKeyNamed: try reference(to: key)) {
                        return .init(handle: existing, isNew: false)
                    }
                    let taken = try bus.handles(from: TPMHandle.storageKeys.lowerBound)
                    guard let handle = candidates.first(where: { !taken.contains($0) }) else { throw full }
                    try caller.checkStillWaiting()
                    try esys.persist(key.handle, at: handle, session: session.handle)
                    return .init(handle: handle, isNew: true)
                }
            }
        } catch let status as ResponseCode where status.matches(ResponseCode.badAuth, ResponseCode.nvSpace) {
            guard status.matches(ResponseCode.badAuth) else { throw full }
            throw Refusal(.ownerPasswordRequired, "The TPM refused the owner password. Nothing was changed.", status)
        }
    }
}
