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

    /// Serves this user and root.
    package func serve(on listener: File) async throws {
        Task { await reviewKeys() }
        try await RequestServer.serve(
            on: listener, admitting: { $0.peerUser == geteuid() || $0.peerUser == 0 }, log: log, respond: respond)
    }
}
