public import FoundationEssentials
public import HardwareKeys
import HardwareKeysCrypto
import HardwareKeysEncoding
import HardwareKeysSystem

/// A store for unit tests that needs no hardware and protects nothing: its keys are in this process's memory.
///
/// It behaves as a TPM does, with PINs, lockout after three wrong ones, approvers and a boot state that you can change.
/// It has no boot authorities. ``TestKeyStore`` is the same, and can also be made to fail.
public final class SoftwareKeyStore: HardwareKeyStore {
    private struct State {
        var failedTries = 0
        var registers: [Int: Data] = [:]
        var operationCount = 0
    }

    private static let maximumTries = 3
    /// By seed, since stores with equal seeds stand for the same hardware. It lasts as long as the process.
    private static let revokedKeys = Locked<[String: Set<[UInt8]>]>([:])

    /// The conditions given at creation.
    public let supportedConditions: AccessConditions
    let seed: String
    private let state = Locked(State())

    /// Creates a store.
    ///
    /// - Parameters:
    ///   - seed: Stores with equal seeds stand for the same hardware. By default each store is another.
    ///   - conditions: Leave some out to see how your code copes with lesser hardware. It can do all but the boot authorities.
    public init(
        seed: String = UUID().uuidString, supporting conditions: AccessConditions = [.pin, .bootState, .approver]
    ) {
        self.seed = seed
        supportedConditions = AccessConditions(kinds: conditions.kinds.filter(Self.enforces))
    }

    private static func enforces(_ kind: Condition.Kind) -> Bool {
        switch kind {
        case .pin, .bootState, .approver, .presence, .securityKey, .revocable: true
        case .bootAuthority, .kernelAuthority: false
        }
    }

    /// All but those of attestation.
    public var operations: StoreOperations {
        var operations = StoreOperations(of: self)
        operations.add(.checkUsable, examine)
        operations.add(.changePIN, changePIN)
        operations.add(.bootState, presentState)
        operations.add(.signAny) { request, padding in
            try await self.keyPair(request.wrappedKey, request.authorization).signature(
                forDigest: request.digest, padding)
        }
        operations.add(.hmac, hmac)
        operations.add(.unseal) { SecretBytes(try await self.secret(of: $0.wrappedKey, $0.authorization)) }
        operations.add(.importKey, importKey)
        operations.add(.deliveryKey, deliveryKey)
        operations.add(.acceptParcel, acceptParcel)
        offerPresence(&operations)
        return operations
    }

    /// How many times a key has been used.
    package var operationCount: Int { state.withLock(\.operationCount) }

    func setLockedOut(_ isLockedOut: Bool) {
        state.withLock { $0.failedTries = isLockedOut ? Self.maximumTries : 0 }
    }

    /// Changes the boot state, as a TPM's PCR_Extend does.
    public func measure(_ event: Data, into register: Int) throws {
        try BootState.check([register])
        let digest = try Hash.sha256.digest(event)
        try state.withLock {
            $0.registers[register] = try Hash.sha256.digest(($0.registers[register] ?? Data(count: 32)) + digest)
        }
    }

    /// The PCRs start as zeros.
    func presentState(of registers: Set<Int>) throws -> BootState {
        try BootState(
            registers: state.withLock { state in
                registers.reduce(into: [:]) { $0[$1] = state.registers[$1] ?? Data(count: 32) }
            })
    }

    /// Always returns.
    public func checkAvailability() {}

    /// Makes a key in memory.
    public func createKey(_ request: KeyCreationRequest) throws -> Data {
        if let key = try request.options.algorithm.shape.map(AnySoftwareKey.init(generating:)) {
            return try wrap(
                try key.key.privateKeyInfo, try KeyAttributes(key.publicKey, options: request.options), pin: request.pin
            )
        }
        let attributes = try KeyAttributes(
            hmacKeyIdentifier: try OpenSSL.randomData(count: 32), options: request.options)
        return try wrap(try OpenSSL.randomData(count: 32), attributes, pin: request.pin)
    }

    /// Reads a key's public side.
    public func attributes(ofWrappedKey wrappedKey: Data) throws -> KeyAttributes {
        try WrappedSoftwareKey(parsing: wrappedKey).attributes
    }

    /// Signs, once the key's conditions are met.
    public func sign(_ request: SigningRequest) async throws -> P256Signature {
        try await unwrap(request.wrappedKey, request.authorization).signature(forDigest: request.digest)
    }

    /// Agrees on a secret, once the key's conditions are met.
    public func agree(_ request: AgreementRequest) async throws -> SecretBytes {
        SecretBytes(
            buffer: try await unwrap(request.wrappedKey, request.authorization).sharedSecret(with: request.peer))
    }

    private func changePIN(_ request: PINChangeRequest) async throws -> Data {
        let secret = try await secret(of: request.wrappedKey, request.authorization)
        let old = try WrappedSoftwareKey(parsing: request.wrappedKey)
        return try wrap(secret, old.attributes, pin: try await request.newPIN(), identity: old.identity)
    }

    /// Makes every copy of a revocable key useless, in all of this process's stores with this seed.
    public func deleteKey(_ request: KeyDeletionRequest) async throws {
        let wrapped = try WrappedSoftwareKey(parsing: request.wrappedKey)
        guard wrapped.attributes.options.accessControl.isRevocable else { return }
        Self.revokedKeys.withLock { _ = $0[seed, default: []].insert(Array(wrapped.identity)) }
    }

    /// Returns bytes from OpenSSL's generator.
    public func randomBytes(count: Int) throws -> Data {
        try Limit.checkRandomCount(count)
        return try OpenSSL.randomData(count: count)
    }

    package func wrap(_ key: SoftwareKey, _ options: KeyOptions = KeyOptions(), pin: PIN? = nil) throws -> Data {
        try wrap(try key.key.privateKeyInfo, KeyAttributes(publicKey: key.publicKey, options: options), pin: pin)
    }

    private func wrap(_ secret: Data, _ attributes: KeyAttributes, pin: PIN?, identity: Data? = nil) throws -> Data {
        let auth = try WrappedSoftwareKey.auth(for: pin, of: attributes)
        return try WrappedSoftwareKey(secret, attributes: attributes, seed: seed, auth: auth, identity: identity)
            .encoded()
    }

    /// It follows from the seed, as a TPM's primary keys do.
    func primaryKey(named name: Data) throws -> SoftwareKey {
        guard let key = try SoftwareKey(scalar: try Hash.sha256.hkdfExtract(SecretBuffer(seed.utf8Data), salt: name))
        else {
            throw HardwareKeyError(.invalidInput, "This seed gives no usable key. Choose another.")
        }
        return key
    }

    /// Returns if the key is this store's, the boot state is its own, and no lockout stands in its way.
    public func checkUsable(_ key: HardwareKey) throws { try examine(key.stored) }

    private func examine(_ key: StoredKey) throws {
        let wrapped = try parseOwn(key.dataRepresentation)
        if wrapped.attributes.options.accessControl.requiresPIN { try state.withLock(Self.checkNotLockedOut) }
    }

    private static func checkNotLockedOut(_ state: inout State) throws {
        guard state.failedTries < maximumTries else {
            throw HardwareKeyError(
                .lockedOut,
                "The store is locked out. Make a new one with the same seed, or tell a TestKeyStore to end the lockout."
            )
        }
    }

    func parseOwn(_ data: Data) throws -> WrappedSoftwareKey {
        let wrapped = try WrappedSoftwareKey(parsing: data)
        guard try wrapped.wasMade(with: seed) else {
            throw HardwareKeyError(
                .foreignKey, "The key was made by a software store with another seed. Use `SoftwareKeyStore(seed:)`.")
        }
        guard Self.revokedKeys.withLock({ $0[seed]?.contains(Array(wrapped.identity)) }) != true else {
            throw HardwareKeyError(.foreignKey, "This copy was revoked: its key was deleted, or its vault was rotated.")
        }
        if let bound = wrapped.attributes.options.accessControl.bootState,
            case let changed = bound.differences(from: try presentState(of: Set(bound.registers.keys)).registers),
            !changed.isEmpty
        {
            throw HardwareKeyError.bootStateMismatch(
                in: changed, "The PCRs \(changed.description) have changed since the key was bound to them.")
        }
        return wrapped
    }

    func unwrap(_ data: Data, _ authorization: Authorization) async throws -> SoftwareKey {
        try SoftwareKey(try await keyPair(data, authorization).key)
    }

    func keyPair(_ data: Data, _ authorization: Authorization) async throws -> AnySoftwareKey {
        guard let key = try AsymmetricKey(privateKeyInfo: await secret(of: data, authorization)) else {
            throw WrappedSoftwareKey.damaged("it holds no private key")
        }
        return try AnySoftwareKey(trusting: key)
    }

    func secret(of data: Data, _ authorization: Authorization) async throws -> Data {
        let wrapped = try parseOwn(data)
        return try await authorization.withPIN {
            if wrapped.attributes.options.accessControl.requiresPIN { try state.withLock(Self.checkNotLockedOut) }
        } _: { pin in
            for signer in try wrapped.attributes.options.accessControl.signers {
                _ = try await authorization.approval(of: try OpenSSL.randomData(count: 32), by: signer)
            }
            return try state.withLock { state in
                let countsTries = wrapped.attributes.options.accessControl.requiresPIN
                if countsTries { try Self.checkNotLockedOut(&state) }
                state.operationCount += 1
                if let key = try wrapped.open(seed: seed, pin: pin) { return key }
                guard countsTries else { throw WrappedSoftwareKey.damaged("it was changed") }
                state.failedTries += 1
                var error = HardwareKeyError(
                    .wrongPIN, "Wrong PIN. Tries left: \(Self.maximumTries - state.failedTries).")
                error.triesLeft = Self.maximumTries - state.failedTries
                throw error
            }
        }
    }
}
