public import FoundationEssentials
public import HardwareKeys
import HardwareKeysEncoding
import HardwareKeysPresenceClient
import HardwareKeysSystem

/// Keys that a key service makes and uses for this process's user, or for the tenant of its socket, and for nobody else.
///
/// It needs neither the TPM's device nor tpm2-tss. PINs and approvals are asked for in this process. After a restart of
/// the service it connects again by itself.
///
/// A cancelled call throws at once, unless it waits to hear whether a PIN was right.
public final class ServiceKeyStore: Sendable {
    private let client: ServiceClient
    private let bootApprovals: String?
    private let currentObserver = Locked<OperationReport.Observer?>(nil)

    /// Does not connect until an operation needs it.
    ///
    /// - Parameters:
    ///   - socket: Where the service listens. By default `/run/hwkey/service`.
    ///   - bootApprovals: The folder with the approvals for keys that have a boot authority.
    ///   - serverUser: The user id that must be serving. By default root, the user `hwkey` or this process's own.
    ///   - timeout: How long to wait for each answer.
    public init(
        at socket: URL? = nil, bootApprovals: URL? = nil, serverUser: UInt32? = nil, timeout: Duration = .seconds(30)
    ) {
        client = ServiceClient(
            path: socket?.filePath ?? "/run/hwkey/service", serverUser: serverUser, timeout: timeout.bounded)
        self.bootApprovals = bootApprovals?.filePath
    }

    /// Told of each call on this store, and on its keys, vaults and keychains. It can be set at any time.
    public var observer: OperationReport.Observer? {
        get { currentObserver.withLock { $0 } }
        set { currentObserver.withLock { $0 = newValue } }
    }

    package var locationSummary: String { "key service at \(client.path)" }
}

extension ServiceKeyStore: HardwareKeyStore {
    /// All but `revocable`, since one caller could take all of the TPM's counters. The service refuses any that its hardware lacks.
    public var supportedConditions: AccessConditions { .known.subtracting(.revocable) }

    /// All that a TPM does with keys that are not revocable. An HMAC's message must fit in a request of 256 KiB, and the
    /// service sees the secret of a key that is imported.
    public var operations: StoreOperations {
        var operations = StoreOperations(of: self)
        for route in Route.all {
            route.offer(&operations, ServiceLine(route: route, client: client, bootApprovals: bootApprovals))
        }
        operations.add(.bootState, readBootState)
        PresenceClient().offer(&operations)  // From this process, since polkit asks for it and not for the service.
        return operations
    }

    /// Returns if the service takes this caller, and its hardware answers.
    public func checkAvailability() async throws { try await run(.checkAvailability, ()) }

    /// Makes a key that is sealed to this caller. Programs use `HardwareKey` for this.
    public func createKey(_ request: KeyCreationRequest) async throws -> Data { try await perform(.createKey, request) }

    /// Reads a key's label, without the service. A key whose label was changed fails when it is used.
    public func attributes(ofWrappedKey wrappedKey: Data) throws -> KeyAttributes {
        try SealedKey(parsing: wrappedKey).attributes
    }

    /// Signs. Programs use `HardwareKey` for this.
    public func sign(_ request: SigningRequest) async throws -> P256Signature {
        try P256Signature(rawRepresentation: await perform(.sign, request))
    }

    /// Agrees on a secret. Programs use `HardwareKey` for this.
    public func agree(_ request: AgreementRequest) async throws -> SecretBytes { try await perform(.agree, request) }

    /// Returns if the key is this caller's and would work now, given its PIN and approval.
    public func checkUsable(_ key: HardwareKey) async throws { try await perform(.checkUsable, key.stored) }

    /// Lets the service's hardware free what it keeps for the key.
    public func deleteKey(_ request: KeyDeletionRequest) async throws { try await perform(.deleteKey, request) }

    /// Returns up to 1 MiB from the hardware's generator.
    public func randomBytes(count: Int) async throws -> Data {
        try await observing("randomBytes") {
            try Limit.checkRandomCount(count)
            try Task.checkCancellation()
            var bytes = Data()
            while case let wanted = min(count - bytes.count, Route.mostRandomBytes), wanted > 0 {
                let more = try await perform(.fewRandomBytes, wanted)
                guard more.count == wanted else { throw ServiceClient.senselessAnswer }
                bytes += more
            }
            return bytes
        }
    }

    private func readBootState(of registers: Set<Int>) async throws -> BootState {
        var state = try await perform(.registerValues, registers)
        guard Set(state.registers.keys) == registers else { throw ServiceClient.senselessAnswer }
        state.inertRegisters.value = try await perform(.inertRegisters, registers)
        return state
    }
}
