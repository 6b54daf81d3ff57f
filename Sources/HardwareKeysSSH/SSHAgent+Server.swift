import FoundationEssentials
import Glibc
package import HardwareKeysSystem

extension SSHAgent {
    /// Serves this user and root.
    package func serve(on listener: File) async throws {
        Task { await reviewKeys() }
        try await RequestServer.serve(on: listener, log: log) { client in
            guard let peer = client.peer, peer.user == geteuid() || peer.user == 0 else { return nil }
            return AgentConnection(to: self, from: peer.process)
        }
    }
}
