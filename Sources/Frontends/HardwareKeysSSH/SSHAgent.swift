package import FoundationEssentials
package import HardwareKeys

/// An SSH agent for a directory's signing keys: what all of its connections share.
package struct SSHAgent: Sendable {
    /// Says for each key why it cannot work now, or nil. It must ask nobody.
    package typealias ObstacleSearch = @Sendable ([HardwareSigningKey]) async throws -> [(any Error)?]

    package typealias NameSearch = @Sendable () async throws -> [String]

    /// Asks the user a question before a signature. Without it, a key that needs confirming is never used.
    ///
    /// It gets the client's process, or nil on a forwarded connection.
    package var confirm: (@Sendable (String, _ localClient: Int32?) async throws -> Bool)?
    /// The keys' authentication context for a client on this machine, if that is asked in a way of its own.
    package var authenticationOfLocalClient: (@Sendable (Int32) -> AuthenticationContext)?
    package var confirmsEveryKey = false
    /// The socket of an agent that gets the requests for other keys.
    package var otherAgent: String?
    /// Whether forwarded connections may have more signed than what SSH itself signs.
    package var signsAnythingForwarded = false

    let keys: KeyDirectory
    let catalog: IdentityCatalog
    let authentication: AuthenticationContext
    let approvalEndings: [Data]
    let lock = AgentLock()
    let log: Log

    /// - Parameters:
    ///   - names: The keys to serve; when empty, those of `addedNames`.
    ///   - approvalEndings: How the messages end that approve something for a key store. These are never signed.
    package init(
        keys: KeyDirectory, only names: [String] = [], addedNames: @escaping NameSearch,
        refusing approvalEndings: [Data],
        findObstacles: @escaping ObstacleSearch, log: @escaping Log
    ) {
        catalog = IdentityCatalog(keys, only: names, addedNames: addedNames, findObstacles: findObstacles, log: log)
        (self.keys, authentication) = (keys, keys.authentication)
        self.approvalEndings = approvalEndings
        self.log = log
    }

    /// Logs now what the first client would otherwise run into.
    func reviewKeys() async {
        do {
            let identities = try await catalog.identities()
            if identities.isEmpty, otherAgent == nil {
                log("The agent has no key to offer. Add one with \(step: .addSSHKey).")
            }
        } catch { if !(error is CancellationError) { log("\(error)") } }
    }
}
