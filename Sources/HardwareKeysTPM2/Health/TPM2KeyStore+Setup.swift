public import HardwareKeys
import HardwareKeysPrimitives
import HardwareKeysTPM2Wire

extension TPM2KeyStore {
    /// Where ``setUp(ownerPassword:)`` found or put the standard parent key.
    public struct Setup: Sendable, Codable, Equatable {
        /// The persistent handle: 0x81000001, unless another key was there.
        public let handle: UInt32
        /// False when it was there already.
        public let isNew: Bool
    }

    /// Stores the standard parent key in the TPM, which makes keys faster to load and independent of the owner password.
    ///
    /// It never evicts anything: when 0x81000001 holds another key, it takes a free handle from 0x81000100 up.
    ///
    /// - Parameter ownerPassword: Called only if the TPM has an owner password and there is something to do.
    @discardableResult
    public func setUp(ownerPassword: () async throws -> PIN? = { nil }) async throws -> Setup {
        let (existing, needsPassword) = try await tpm.run {
            (try $0.standardParentHandle(), try Lockout(reading: $0.bus).hasOwnerPassword)
        }
        if let existing { return Setup(handle: existing, isNew: false) }
        let password = needsPassword ? try await ownerPassword() : nil
        guard password != nil || !needsPassword else {
            throw HardwareKeyError(.ownerPasswordRequired, "The TPM has an owner password, and setting up needs it.")
        }
        try Limit.check(password?.bytes.count ?? 0, atMost: 64, "The owner password")
        return Setup(handle: try await tpm.run { try $0.persistStandardParent(password?.bytes.buffer) }, isNew: true)
    }
}

extension Workspace {
    func standardParentHandle() throws -> UInt32? {
        try dropParent()
        return try persistentParent(where: \.isStandardParent).map { try esys.tpmHandle(of: $0.handle) }
    }

    fileprivate func persistStandardParent(_ password: SecretBuffer?) throws -> UInt32 {
        // Another process, or our own try whose answer was lost, may have done it.
        if let existing = try standardParentHandle() { return existing }
        let taken = try bus.handles(from: TPMHandle.storageKeys.lowerBound)
        let full = Refusal(
            .hardwareFailure, "The TPM has no room for a persistent key. Remove one that you no longer need.")
        guard
            let handle = ([TPMHandle.storageRootKey] + (0x8100_0100...0x8100_01ff)).first(where: { !taken.contains($0) }
            )
        else { throw full }

        let session = try anySession()
        try prove(session)
        try dropParent()
        do {
            try esys.withAuth(password, for: ESYS.ownerHierarchy) {
                try withTemporary {
                    try esys.createPrimary(.standardParent, in: ESYS.ownerHierarchy, session: session.handle).handle
                } _: {
                    try esys.persist($0, at: handle, session: session.handle)
                }
            }
        } catch let status as ResponseCode where status.matches(ResponseCode.badAuth, ResponseCode.nvSpace) {
            guard status.matches(ResponseCode.badAuth) else { throw full }
            throw Refusal(.ownerPasswordRequired, "The TPM refused the owner password. Nothing was changed.", status)
        }
        return handle
    }
}
