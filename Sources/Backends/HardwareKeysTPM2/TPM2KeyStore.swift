public import FoundationEssentials
public import HardwareKeys
import HardwareKeysProvenance
import HardwareKeysSystem
import HardwareKeysTPM2Wire
import Synchronization

/// Keys in a TPM 2.0.
///
/// One store serves any number of keys and tasks, and any number of processes can share the TPM. While calls keep
/// coming, the store keeps its keys loaded; it flushes them when idle, on ``close()`` and at exit.
///
/// A cancelled call throws at once. A command that the TPM has begun cannot be stopped, and finishes unseen.
public final class TPM2KeyStore: Sendable {
    /// Where the TPM is. There is no fallback from one place to another.
    public struct Location: Hashable, Sendable {
        let endpoint: Endpoint

        /// The machine's TPM, through the kernel's resource manager at `/dev/tpmrm0`.
        public static let device = Location(endpoint: .device(path: Endpoint.defaultDevice))

        /// A private swtpm that starts when needed and keeps its state in `folder`.
        ///
        /// It is for tests: whoever can read the folder has the keys.
        public static func emulator(at folder: URL) -> Location {
            Location(endpoint: .emulator(folder: folder.filePath))
        }

        /// A TCTI string of tpm2-tss, such as `swtpm:port=2321` or `tabrmd`.
        public static func tcti(_ configuration: String) -> Location {
            Location(endpoint: Endpoint(tcti: configuration))
        }
    }

    let endpoint: Endpoint
    let tpm: TPMActor
    let bootApprovals: BootApprovalDirectory?
    let bootHistory: BootHistory?
    /// One of the keys that new ones will be kept with, if there are any.
    let existingKey: @Sendable () throws -> Data?
    let hasUnsealed = Atomic(false)
    private let approvalLanes: ApprovalLanes
    private let lastParsed = Locked<(data: Data, key: WrappedKey)?>(nil)
    private let refusals = RefusalMemory()
    private let currentOwnerPassword = Locked<(@Sendable () async throws -> PIN?)?>(nil)
    private let currentObserver = Locked<OperationReport.Observer?>(nil)

    /// Told of each call on this store, and on its keys, vaults and keychains. It can be set at any time.
    public var observer: OperationReport.Observer? {
        get { currentObserver.withLock { $0 } }
        set { currentObserver.withLock { $0 = newValue } }
    }

    /// Asked, if the TPM has an owner password, when a revocable key's counter is made or freed. Return nil if you lack it.
    public var ownerPassword: (@Sendable () async throws -> PIN?)? {
        get { currentOwnerPassword.withLock { $0 } }
        set { currentOwnerPassword.withLock { $0 = newValue } }
    }

    /// Connects to a TPM, or throws an error that says why it cannot be reached.
    ///
    /// - Parameters:
    ///   - location: Where the TPM is.
    ///   - bootApprovals: The approvals for keys that have a boot authority.
    ///   - timeout: How long to wait for the answer to one command, or for a turn on a shared TPM.
    public static func open(
        _ location: Location = .device, bootApprovals: BootApprovalDirectory? = nil, timeout: Duration = .seconds(30)
    ) async throws -> TPM2KeyStore {
        let store = TPM2KeyStore(location, bootApprovals: bootApprovals, timeout: timeout)
        try await store.checkAvailability()
        return store
    }

    /// Like ``open(_:bootApprovals:timeout:)``, but does not touch the TPM until an operation needs it.
    public convenience init(
        _ location: Location = .device, bootApprovals: BootApprovalDirectory? = nil, timeout: Duration = .seconds(30)
    ) {
        self.init(location, bootApprovals: bootApprovals, bootHistory: nil, timeout: timeout)
    }

    package init(
        _ location: Location, bootApprovals: BootApprovalDirectory?, bootHistory: BootHistory?, timeout: Duration,
        idleTime: Duration = .milliseconds(900), existingKey: @escaping @Sendable () throws -> Data? = { nil }
    ) {
        self.existingKey = existingKey
        endpoint = location.endpoint
        (self.bootApprovals, self.bootHistory) = (bootApprovals, bootHistory)
        tpm = TPMActor(endpoint: endpoint, timeout: timeout.bounded, idleTime: idleTime)
        approvalLanes = ApprovalLanes(startingWith: tpm)
    }

    /// A store on the same TPM, whose commands `observer` is told of.
    init(observing other: TPM2KeyStore, _ observer: @escaping Bus.Observer) {
        endpoint = other.endpoint
        (bootApprovals, bootHistory, existingKey) = (nil, nil, { nil })
        tpm = TPMActor(endpoint: endpoint, timeout: other.tpm.timeout, idleTime: other.tpm.idleTime, observer: observer)
        approvalLanes = ApprovalLanes(startingWith: tpm)
        tpm.usesSavedContexts = false
    }

    /// Flushes what is loaded and lets go of the TPM now. A later operation connects again.
    public func close() async {
        await tpm.release()
        for actor in approvalLanes.actors where actor !== tpm { await actor.release() }
    }

    /// Keeps keys loaded for longer, and pending approvals out of reach of the faults that other callers can cause.
    ///
    /// A process that shares a TPM without a resource manager still gets its turn at once.
    package func prepareToServe(keepingKeysLoadedFor idleTime: Duration) {
        tpm.idleTime = idleTime
        approvalLanes.keepApartFromOtherWork()
    }

    /// For finding out whether keys would still work after a reboot. Call it before anything is loaded.
    package func ignoreSavedContexts() { tpm.usesSavedContexts = false }

    /// The key used last is usually the next one too.
    func parse(_ data: Data) throws -> WrappedKey {
        if let last = lastParsed.withLock({ $0 }), last.data == data { return last.key }
        let key = try WrappedKey(parsing: data)
        lastParsed.withLock { $0 = (data, key) }
        return key
    }

    /// Gathers what the key's conditions need, then runs `operation`. Nobody is asked for a key that cannot work here.
    func withCredentials<Value: Sendable>(
        for key: WrappedKey, from authorization: Authorization, afterPIN: () async throws -> Void = {},
        _ operation: @escaping @Sendable (Workspace, Credentials) throws -> Value
    ) async throws -> Value {
        let access = key.accessControl
        let boot = try await bootEvidence(for: access.conditions, presented: authorization.bootApprovals)
        if access.has(.asksSomeone) { try await checkUsable(key, given: boot, trustingSavedContext: true) }
        return try await authorization.withPIN {
            try await tpm.run(repeating: .safe) { try $0.checkNotLockedOut(for: key) }
        } _: { pin in
            try await afterPIN()
            let unheard: @Sendable (any Error) -> Void = { error in
                authorization.noteLateFailure(error, of: pin)
                self.refusals.noteUnheard(error, of: pin, by: key)
            }
            let use: @Sendable (Workspace, Credentials.Approval?) throws -> Value = { workspace, approval in
                try self.refusals.unlessRefused(key, pin: pin, for: workspace.caller) {
                    try operation(
                        workspace,
                        Credentials(
                            pin: pin, sparesLastTry: authorization.sparesLastTry, boot: boot,
                            approval: approval))
                }
            }
            guard access.has(.signed) else {
                return try await tpm.run(repeating: .safe, unheard: unheard) { try use($0, nil) }
            }
            return try await withApproval(for: key, from: authorization, unheard: unheard, use)
        }
    }

    /// - Parameter trustingSavedContext: A saved key has loaded here since the boot, so it need not load just to show that.
    func checkUsable(_ key: WrappedKey, given boot: BootEvidence, trustingSavedContext: Bool = false) async throws {
        try await tpm.run(repeating: .safe) { workspace in
            let isKnownToLoad = try trustingSavedContext && workspace.canLoadLate(key)
            if !isKnownToLoad { _ = try workspace.load(key) }
            try workspace.checkNotRevoked(key)
            try workspace.checkCanBeMet(key.accessControl, given: boot)
        }
    }

    private func withApproval<Value: Sendable>(
        for key: WrappedKey, from authorization: Authorization, unheard: @escaping @Sendable (any Error) -> Void,
        _ operation: @escaping @Sendable (Workspace, Credentials.Approval) throws -> Value
    ) async throws -> Value {
        try await approvalLanes.withLane(for: key.attributes.identity) { tpm in
            do {
                let seconds = Int32(clamping: authorization.approvalLifetime.components.seconds)
                let nonce = try await tpm.beginApproval(for: key)
                var signatures: [Signer: P256Signature] = [:]
                for signer in try key.accessControl.signers {
                    signatures[signer] = try await authorization.approval(
                        of: signer.challenge(nonce: nonce, seconds: seconds), by: signer)
                }
                return try await tpm.runApproved(unheard: unheard) { [signatures] in
                    try operation($0, .init(signatures: signatures, seconds: seconds))
                }
            } catch {
                await tpm.endApproval()
                throw error
            }
        }
    }
}
