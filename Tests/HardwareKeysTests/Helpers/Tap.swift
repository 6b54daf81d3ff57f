import Foundation
import HardwareKeysEncoding
import HardwareKeysSystem
import HardwareKeysTPM2Wire

/// Sits on the bus between a store and swtpm, where it records and can disturb every command.
final class Tap: Sendable {
    enum Fault: Hashable, Sendable {
        /// The TPM's answer, without the command running.
        case code(UInt32)
        case droppedConnection
        case lostResponse
        /// The number is taken modulo the response's length in bits.
        case flippedBit(Int)
        case silence
        case replacedResponse(Data)
    }

    /// Gets the command's position since `reset`, from 0, and its name.
    typealias Plan = @Sendable (_ position: Int, _ name: String) throws -> Fault?

    private struct State {
        var commands: [String] = []
        var traffic: [Data] = []
        var plan: Plan?
        var ignored: [File] = []
    }

    let path: String
    private let target: String
    private let listener: File
    private let state = Locked(State())
    private let currentFilter = Locked(Filter.none)

    init(path: String, target: String) throws {
        self.path = path
        self.target = target
        listener = try File.listen(at: path)
        Thread.detachNewThread {
            do {
                while true {
                    if let client = try self.listener.acceptIfWaiting() { try? self.serve(client) }
                }
            } catch {}  // The listener was shut down.
        }
    }

    var commands: [String] { state.withLock(\.commands) }
    var lastResponse: Data? { state.withLock(\.traffic.last) }

    var filter: Filter {
        get { currentFilter.withLock { $0 } }
        set { currentFilter.withLock { $0 = newValue } }
    }

    func stop() {
        reset()
        shutdown(listener.descriptor, Int32(SHUT_RDWR))
    }

    func reset(plan: Plan? = nil) { state.withLock { $0 = State(plan: plan) } }

    func saw(_ bytes: Data) -> Bool { state.withLock(\.traffic).contains { $0.range(of: bytes) != nil } }

    func forward(_ command: Data) throws -> Data {
        let socket = try File.connect(toSocketAt: target, timeout: .seconds(60))
        try socket.send(command)
        return try Self.readMessage(socket)
    }

    private func serve(_ client: File) throws {
        let command = try Self.readMessage(client)
        guard let code = TPMMessage.header(of: command)?.code else { return }
        let name = CommandCode(rawValue: code)?.name ?? code.hexLiteral
        let (position, plan) = state.withLock { state in
            state.commands.append(name)
            return (state.commands.count - 1, state.plan)
        }
        let fault = try plan?(position, name)
        switch fault {
        case .code(let code)?: return try client.send(TPMMessage.encode(code: code))
        case .replacedResponse(let response)?: return try client.send(response)
        case .droppedConnection?: return
        case .silence?: return state.withLock { $0.ignored.append(client) }
        default: break
        }
        var response = try filter.answer(.init(name: name, bytes: command)) { try forward(command) }
        state.withLock { $0.traffic += [command, response] }
        if case .flippedBit(let bit)? = fault { response = response.flippingBit(bit % (response.count * 8)) }
        if fault != .lostResponse { try client.send(response) }
    }

    private static func readMessage(_ socket: File) throws -> Data {
        let header = try socket.read(upTo: TPMMessage.headerByteCount)
        return header + (try socket.read(upTo: (TPMMessage.header(of: header)?.size ?? header.count) - header.count))
    }
}
