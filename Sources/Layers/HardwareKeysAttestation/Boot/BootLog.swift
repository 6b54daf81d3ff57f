public import FoundationEssentials
public import HardwareKeys
import HardwareKeysCrypto
import HardwareKeysEncoding
import HardwareKeysSystem
import HardwareKeysTPM2Wire

/// What the firmware's event log says of how a machine booted.
///
/// A log is only a file. Believe it as far as it explains the registers of a TPM: see ``explainedRegisters(of:)``, or
/// take it from a ``VerifiedQuote``.
public struct BootLog: Sendable {
    /// One measurement.
    public struct Event: Sendable, Hashable {
        /// The register that it went into.
        public let register: Int
        /// Its SHA-256, or in a log without those, the digest from another bank.
        public let digest: Data
        /// What was measured, for people. Its wording may change.
        public let summary: String
        /// Whether the digest bears the summary out. Otherwise that is the log's word, and can be forged.
        public let isProven: Bool
    }

    /// The values that the log leads to, by bank (`sha256`) and register.
    package let registers: [String: [Int: Data]]
    /// All measurements, in order.
    public let events: [Event]
    /// The firmware's version, if it measured that as text.
    public let firmware: String?
    /// Whether Secure Boot was on. Nil when the log proves neither.
    public let secureBoot: Bool?
    /// The subjects of the certificates by which Secure Boot let programs in.
    public let authorities: [String]
    /// The boot loaders and kernels that were started through the firmware. Their digests are Authenticode hashes.
    public let programs: [Event]
    /// What GRUB or systemd-boot gave the kernel, if the log leaves no doubt.
    public let kernelCommandLine: String?

    let contents: Data
    let log: EventLog

    /// Reads a log of up to 16 MiB, as the kernel offers it or in Base64.
    public init(parsing contents: Data) throws {
        try self.init(parsing: contents.decodedIfBase64, explaining: nil)
    }

    /// Reads this machine's log, which is usually for root and the group `tss` alone.
    public static func ofThisMachine() async throws -> BootLog { try await read(at: EventLog.thisMachines) }

    package static func read(at path: String) async throws -> BootLog {
        try await offload {
            guard let contents = try contents(at: path) else {
                throw HardwareKeyError(
                    .notFound,
                    "There is no event log at \(path.quoted). Containers, and machines whose firmware measures nothing, have "
                        + "none. Name a log's file.")
            }
            return try BootLog(parsing: contents)
        }
    }

    private static func contents(at path: String) throws -> Data? {
        do { return try FileSystem.contents(of: path, limit: EventLog.limit) } catch
            where error.hardwareKeyCode == .storageFailure
        {
            throw error.reworded { "\($0) The event log is usually for root and the group tss." }
        }
    }

    /// Given a state, leaves out all that rests on registers which the log does not explain.
    init(parsing contents: Data, explaining state: BootState?) throws {
        let log = try EventLog(parsing: contents)
        let believed = state.map { log.explainedRegisters(among: $0.registers) } ?? Set(BootState.indices)
        func shown(_ events: [BootEvent]) -> [Event] {
            events.filter { believed.contains($0.register) }.map {
                Event(register: $0.register, digest: $0.digest, summary: $0.summary, isProven: $0.isProven)
            }
        }
        (self.contents, self.log) = (contents, log)
        let vouchedBanks = log.values.filter { state == nil || $0.key == .sha256 }
        registers = vouchedBanks.reduce(into: [:]) { banks, bank in
            banks[bank.key.rawValue.lowercased()] = bank.value.filter { believed.contains($0.key) }
        }
        (events, programs) = (shown(log.events), shown(log.programs))
        firmware = believed.contains(0) ? log.firmwareVersion : nil
        let record = believed.contains(PCR.secureBoot) ? try SecureBootRecord(log) : nil
        (secureBoot, authorities) = (record?.isOn, record?.authorities ?? [])
        kernelCommandLine = believed.isSuperset(of: EventLog.commandLineRegisters) ? log.kernelCommandLine : nil
    }

    /// Those of `state`'s registers whose values this log leads to.
    public func explainedRegisters(of state: BootState) -> Set<Int> { log.explainedRegisters(among: state.registers) }
}
