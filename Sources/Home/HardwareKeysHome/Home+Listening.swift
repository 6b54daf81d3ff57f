import FoundationEssentials
import HardwareKeys
package import HardwareKeysSystem

extension Home {
    /// Runs a server on a socket that is gone afterwards.
    package static func listening(at socket: URL, _ serve: (File) async throws -> Void) async throws {
        guard let listener = try await offload({ try File.listenUnlessTaken(at: socket.filePath, for: .owner) })
        else {
            throw HardwareKeyError.socketTaken(socket.filePath)
        }
        defer { _ = try? FileSystem.remove(socket.filePath) }
        try await serve(listener)
    }
}
