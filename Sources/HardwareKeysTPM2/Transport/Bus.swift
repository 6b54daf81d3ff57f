import FoundationEssentials
import Glibc
import HardwareKeys
import HardwareKeysPrimitives
import HardwareKeysTPM2Wire

/// Sends commands and waits out a busy TPM. Also runs the few commands that must work when ESYS's context is broken.
final class Bus {
    private enum Capability: UInt32 {
        case handles = 1
        case pcrs = 5
        case properties = 6
    }

    let transport: any Transport
    var timeout: Duration
    private(set) var lastAnswer = ContinuousClock.now

    init(transport: any Transport, timeout: Duration) {
        self.transport = transport
        self.timeout = timeout
    }

    /// Returns a successful response, and throws any other as its `ResponseCode`.
    func send(_ command: Data) throws -> Data {
        let deadline = ContinuousClock.now + min(timeout, .seconds(10))
        var (pause, hasStarted) = (UInt32(0), false)
        while true {
            let response = try exchange(command)
            guard let code = TPMMessage.header(of: response).map({ ResponseCode($0.code) }) else {
                throw HardwareKeyError.badResponse("it is too short")
            }
            if code.matches(ResponseCode.initialize), !hasStarted {
                // A swtpm that nobody started up. Firmware does this for a chip.
                _ = try exchange(TPMMessage.encode(code: CommandCode.startup.rawValue, parameters: Data(count: 2)))
                hasStarted = true
                continue
            }
            if code.rawValue == 0 { return response }
            guard code.asksForResend else { throw code }
            guard .now < deadline else {
                throw HardwareKeyError(
                    .timedOut, "The TPM stays busy (\(code.explanation)). Try again later.",
                    backendStatus: code.rawValue)
            }
            usleep(pause)
            pause = min(max(2 * pause, 1000), 250_000)
        }
    }

    /// The existing handles from `first` up, of its type only.
    func handles(from first: UInt32) throws -> [UInt32] {
        var handles: [UInt32] = []
        while handles.count < 4096 {
            let next = first & 0xff00_0000 | (handles.last.map { $0 &+ 1 } ?? first) & 0x00ff_ffff
            var (hasMore, reader) = try query(.handles, from: next, count: 64)
            let count = try reader.integer(UInt32.self)
            for _ in 0..<count { handles.append(try reader.integer()) }
            guard hasMore, count > 0 else { break }
        }
        return handles
    }

    func properties(_ range: ClosedRange<UInt32>) throws -> [UInt32: UInt32] {
        var reader = try query(.properties, from: range.lowerBound, count: UInt32(range.count)).reader
        var values: [UInt32: UInt32] = [:]
        for _ in 0..<(try reader.integer(UInt32.self)) {
            let property = try reader.integer(UInt32.self)
            values[property] = try reader.integer(UInt32.self)
        }
        return values
    }

    func property(_ property: UInt32) throws -> UInt32? { try properties(property...property)[property] }

    func pcrBanks() throws -> [UInt16: [Int]] {
        var reader = try query(.pcrs, from: 0, count: 16).reader
        return try PCRSelection.decode(from: &reader)
    }

    /// Flushes every handle of the kinds that start at `firsts`, whoever made it.
    func sweep(_ firsts: UInt32...) throws {
        for handle in try firsts.flatMap(handles(from:)) { _ = try run(.flushContext, Data(bigEndian: handle)) }
    }

    private func query(_ capability: Capability, from first: UInt32, count: UInt32) throws -> (
        hasMore: Bool, reader: ByteReader
    ) {
        let parameters = [capability.rawValue, first, count].reduce(into: Data()) { $0.append(bigEndian: $1) }
        var reader = ByteReader(try run(.getCapability, parameters))
        let hasMore = try reader.flag()
        guard try reader.integer() == capability.rawValue else { throw HardwareKeyError.badResponse("it is off topic") }
        return (hasMore, reader)
    }

    private func run(_ command: CommandCode, _ parameters: Data) throws -> Data {
        try send(TPMMessage.encode(code: command.rawValue, parameters: parameters)).dropFirst(
            TPMMessage.headerByteCount)
    }

    private func exchange(_ command: Data) throws -> Data {
        defer { lastAnswer = .now }
        do {
            return try transport.exchange(command, timeout: timeout)
        } catch let error as HardwareKeyError where error.code == .storageFailure {
            throw HardwareKeyError.connectionLost(Failure.describe(Int32(truncatingIfNeeded: error.backendStatus ?? 0)))
        }
    }
}
