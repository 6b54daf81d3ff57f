public import FoundationEssentials
public import HardwareKeys
import HardwareKeysCrypto
import HardwareKeysEncoding
import HardwareKeysPresenceClient
import HardwareKeysProvenance
import HardwareKeysSystem
import HardwareKeysTPM2Wire
import Synchronization

extension TPM2KeyStore: HardwareKeyStore {
    /// All conditions.
    public var supportedConditions: AccessConditions { .known }

    /// All operations.
    public var operations: StoreOperations {
        var operations = StoreOperations(of: self)
        operations.add(.changePIN, changePIN)
        operations.add(.bootState, readBootState)
        operations.add(.checkUsable, examine)
        operations.add(.obstacles, obstacles)
        operations.add(.signAny, sign)
        operations.add(.hmac, hmac)
        operations.add(.unseal, unseal)
        operations.add(.importKey, importKey)
        operations.add(.deliveryKey, deliveryKey)
        operations.add(.acceptParcel, acceptParcel)
        operations.add(.createSuccessor, createSuccessor)
        operations.add(.hasLivePredecessors, hasLivePredecessors)
        operations.add(.revokePredecessors, revokePredecessors)
        operations.add(.endorsement, endorsement)
        operations.add(.createAttestationKey) { try await self.createAttestationKey() }
        operations.add(.activate, activate)
        operations.add(.attest, certify)
        operations.add(.certifyDeliveryKey, certifyDeliveryKey)
        operations.add(.quote, quote)
        PresenceClient().offer(&operations)
        return operations
    }

    /// Returns if the TPM answers a command.
    public func checkAvailability() async throws {
        try await observing("checkAvailability") {
            try await tpm.run(repeating: .safe) { _ = try Lockout(reading: $0.bus) }
        }
    }

    /// Makes a key that is fixed to this TPM. Programs use `HardwareKey` for this.
    public func createKey(_ request: KeyCreationRequest) async throws -> Data {
        try await checkWouldProtect(request.options.accessControl, pin: request.pin)
        return try await withNewCounter(for: request.options.accessControl) {
            try await createKey(request, counter: $0)
        }
    }

    func createKey(_ request: KeyCreationRequest, counter: KeyCounter?) async throws -> Data {
        let access = request.options.accessControl
        let template = try PublicArea.template(for: request.options, counter: counter?.bound)
        let key = try await tpm.run(repeating: .safe) { workspace in
            try workspace.checkCanEnforce(access)
            let key = try workspace.bus.making(request.options.algorithm) {
                try workspace.create(template, accessControl: access, pin: request.pin, counter: counter)
            }
            // While the parent is at hand, so that the key's first use is as quick as any other.
            if workspace.savedContexts != nil { _ = try workspace.load(key) }
            return try key.encoded
        }
        await bootHistory?.remember(access.bootState)
        return key
    }

    /// Reads a key's public side, and checks its labels against what the TPM enforces.
    public func attributes(ofWrappedKey wrappedKey: Data) throws -> KeyAttributes {
        let key = try parse(wrappedKey)
        guard !key.publicArea.attributes.contains(.restricted) else {
            throw HardwareKeyError(
                .usageNotPermitted, "This is an attestation key, which signs only the TPM's own statements.")
        }
        return key.attributes
    }

    /// Agrees on a secret, which crosses the bus encrypted. Programs use `HardwareKey` for this.
    public func agree(_ request: AgreementRequest) async throws -> SecretBytes {
        let key = try parse(request.wrappedKey)
        return try await withCredentials(for: key, from: request.authorization) { workspace, credentials in
            SecretBytes(
                buffer: try workspace.use(key, credentials, for: .ecdhZGen) {
                    try workspace.esys.multiply(request.peer, by: $0, session: $1)
                })
        }
    }

    /// Returns up to 1 MiB from the TPM's generator, which crosses the bus encrypted.
    ///
    /// A TPM gives 32 to 64 bytes for each command, so this suits seeds rather than bulk data.
    public func randomBytes(count: Int) async throws -> Data {
        try await observing("randomBytes") {
            try Limit.checkRandomCount(count)
            try Task.checkCancellation()
            var bytes = Data()
            while bytes.count < count {
                let wanted = min(count - bytes.count, 64)
                bytes += try await tpm.run(repeating: .safe) { workspace in
                    let more = try workspace.esys.random(count: wanted, session: try workspace.anySession().handle)
                    guard (1...wanted).contains(more.count) else {
                        throw HardwareKeyError.badResponse("its length is wrong")
                    }
                    return more
                }
            }
            return bytes
        }
    }
}

extension TPM2KeyStore {
    private func unseal(_ wrappedKey: Data, _ authorization: Authorization) async throws -> SecretBytes {
        let key = try parse(wrappedKey)
        // Most processes unseal once and are done. One that comes back keeps its session, and so does one that has a counter to read.
        let isLastUse = !hasUnsealed.exchange(true, ordering: .relaxed) && key.counter == nil
        return try await withCredentials(for: key, from: authorization) { workspace, credentials in
            let (secret, session) = try workspace.use(key, credentials, for: .unseal) {
                (try workspace.esys.unseal($0, session: $1, endingSession: isLastUse), $1)
            }
            if isLastUse { workspace.forget(session: session) }
            return SecretBytes(buffer: secret)
        }
    }

    /// Wraps the key under a new PIN, once all its conditions are met.
    private func changePIN(_ request: PINChangeRequest) async throws -> Data {
        let key = try WrappedKey(parsing: request.wrappedKey)
        let newAuth = Locked<SecretBuffer?>(nil)
        return try await withCredentials(for: key, from: request.authorization) {
            let pin = try await request.newPIN()
            try await checkWouldProtect(pin)
            let auth = try key.publicArea.authValue(for: pin)
            newAuth.withLock { $0 = auth }
        } _: { workspace, credentials in
            guard let auth = newAuth.withLock({ $0 }) else { throw Refusal(.pinRequired, "No new PIN was given.") }
            var (changed, parent) = (key, ESYS.none)
            changed.privateArea = try workspace.use(key, credentials, for: .objectChangeAuth) {
                parent = try workspace.selectParent(key.parent).handle
            } _: {
                try workspace.esys.changeAuth(of: $0, under: parent, to: auth, session: $1)
            }
            return try changed.encoded
        }
    }

    private func readBootState(of registers: Set<Int>) async throws -> BootState {
        try BootState.check(registers)
        var state = try await tpm.run(repeating: .safe) {
            try BootState(registers: try $0.readRegisters(registers, authenticated: true))
        }
        let inert = state.registersThatGuardNothing
        if !inert.isEmpty, try await isReliedOn() { state.inertRegisters.value = inert }
        return state
    }
}

extension Workspace {
    func create(
        _ template: PublicArea, accessControl: AccessControl, pin: PIN?, counter: KeyCounter? = nil,
        isAdopted: Bool = false
    ) throws
        -> WrappedKey
    {
        for parent in try parentsForNewKeys() {
            do {
                let (publicArea, privateArea) = try create(template, pin: pin, under: parent)
                return try WrappedKey(
                    parent: parent, publicArea: publicArea, privateArea: privateArea, accessControl: accessControl,
                    counter: counter, isAdopted: isAdopted)
            } catch let status as ResponseCode where parent != standardParent && status.blamesHandleOrSession {
                continue  // Someone else's key, which has a password or refuses. It counts no tries.
            }
        }
        throw Refusal(.ownerPasswordRequired, advising: "The TPM has an owner password. \(Self.ownerPasswordRemedy)")
    }

    /// Always in a session, even without a PIN: a garbled response would be a key that never loads.
    private func create(_ template: PublicArea, pin: PIN?, under parent: ParentReference) throws -> (
        PublicArea, privateArea: Data
    ) {
        try freeSlot()
        var data: SecretBuffer?
        if case .sealedData = template.key { data = try SecretBuffer.random(count: StoredKey.sealedByteCount) }
        let (publicArea, privateArea) = try esys.create(
            template, auth: try pin.map(template.authValue), sealing: data, under: try selectParent(parent).handle,
            session: try session(saltedTo: parent).handle)
        guard publicArea.matches(template: template) else {
            throw HardwareKeyError.badResponse("the key is not the one asked for")
        }
        return (publicArea, privateArea)
    }
}
