import Dispatch
import FoundationEssentials
import Glibc
import HardwareKeys
import HardwareKeysEncoding
package import HardwareKeysSystem

extension SSHAgent {
    /// Takes over the socket of an agent that has died, but nothing else.
    package static func listen(at path: String) throws -> File {
        if let mode = FileSystem.mode(of: path) {
            guard mode & S_IFMT == S_IFSOCK, (try? File.connect(toSocketAt: path, timeout: .seconds(1))) == nil else {
                throw HardwareKeyError(
                    .alreadyExists, "\(path.quoted) is a file, or the socket of a running agent. Choose another path.")
            }
            try FileSystem.remove(path)
        }
        try FileSystem.makeFolder(FileSystem.folder(of: path))
        return try File.listen(at: path)
    }

    /// Serves each client in a task of its own. One that stalls holds a descriptor, and no thread.
    package func serve(on listener: File) async throws {
        while true {
            do {
                let client = try await offload { try listener.accept() }
                guard let user = client.peerUser, user == geteuid() || user == 0 else { continue }
                Task { try? await serve(client) }
            } catch let error as HardwareKeyError
                where [EMFILE, ENFILE, ENOMEM].contains(Int32(truncatingIfNeeded: error.backendStatus ?? 0))
            {
                log(error.message)
                try await offload { _ = sleep(1) }  // Not Task.sleep, which needs /proc.
            }
        }
    }

    private func serve(_ client: File) async throws {
        try client.limitSending(to: .seconds(10))
        while let header = try await client.receive(4) {
            let length = try ByteReader.parse(header) { Int(clamping: try $0.integer(UInt32.self)) }
            guard length <= Limit.protocolMessage else {
                return log("\(Failure.tooLarge("An SSH request", limit: Limit.protocolMessage))")
            }
            guard let request = try await client.receive(length) else { return }
            let response = try await respond(to: request).prefixed(by: UInt32.self)
            try await offload { try client.send(response) }
        }
    }
}

extension File {
    /// Nil when the peer closes first.
    fileprivate func receive(_ count: Int) async throws -> Data? {
        var received = Data()
        while received.count < count {
            await readable()
            var piece = Data(count: min(count - received.count, 16 << 10))
            piece.count = try piece.withUnsafeMutableBytes(read)
            guard !piece.isEmpty else { return nil }
            received += piece
        }
        return received
    }

    private func readable() async {
        await withCheckedContinuation { continuation in
            let source = DispatchSource.makeReadSource(fileDescriptor: descriptor)
            source.setEventHandler { source.cancel() }
            // Only now may the descriptor be closed.
            source.setCancelHandler { continuation.resume() }
            source.activate()
        }
    }
}
