import FoundationEssentials
import Glibc
import HardwareKeysEncoding

/// One connection to a `RequestServer`. It has one request at a time, and never blocks.
final class ServedClient {
    private static let headerByteCount = 4

    let socket: File
    let respond: RequestServer.Responder
    /// From when it may be dropped to make room, unless a request of its own is being worked on.
    private(set) var dispensableAt = ContinuousClock.now + .milliseconds(200)
    private var received = Data()
    private var unsent = Data()
    private var work: Task<Void, Never>?

    init(_ socket: File, respond: @escaping RequestServer.Responder) {
        self.socket = socket
        self.respond = respond
    }

    /// Nothing is done for a client that has gone.
    deinit { work?.cancel() }

    var isBusy: Bool { work != nil }

    /// A hang-up is reported even without any. A client that has only closed its sending half still gets its answer.
    var awaitedEvents: Int32 {
        if isBusy { return 0 }
        return unsent.isEmpty ? POLLIN : POLLOUT
    }

    func waitFor(_ work: Task<Void, Never>) { self.work = work }

    func answer(with response: Data) throws {
        work = nil
        unsent = try response.prefixed(by: UInt32.self)
        dispensableAt = .now + .seconds(2)  // Its next request may be a round trip over the network away.
        try sendMore()
    }

    func sendMore() throws {
        let count = unsent.withUnsafeBytes {
            send(socket.descriptor, $0.baseAddress, $0.count, Int32(MSG_NOSIGNAL | MSG_DONTWAIT))
        }
        guard count >= 0 || errno == EAGAIN || errno == EINTR else { throw Gone() }
        unsent = unsent.dropFirst(max(count, 0))
    }

    /// Returns the request once it is whole. It reads nothing beyond that.
    func receiveMore() throws -> Data? {
        while case let missing = try missingByteCount(), missing > 0 {
            var piece = Data(count: min(missing, 16 << 10))
            let count = piece.withUnsafeMutableBytes {
                recv(socket.descriptor, $0.baseAddress, $0.count, Int32(MSG_DONTWAIT))
            }
            if count < 0, errno == EAGAIN || errno == EINTR { return nil }
            guard count > 0 else { throw Gone() }
            received += piece.prefix(count)
        }
        defer { received = Data() }
        return Data(received.dropFirst(Self.headerByteCount))
    }

    private func missingByteCount() throws -> Int {
        guard received.count >= Self.headerByteCount else { return Self.headerByteCount - received.count }
        var reader = ByteReader(received)
        let length = Int(clamping: try reader.integer(UInt32.self))
        try Limit.check(length, atMost: Limit.protocolMessage, "A request")
        return Self.headerByteCount + length - received.count
    }

    struct Gone: Error {}
}
