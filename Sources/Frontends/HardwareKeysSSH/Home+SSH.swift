public import FoundationEssentials
package import HardwareKeys
import HardwareKeysEncoding
public import HardwareKeysHome
import HardwareKeysSystem
import HardwareKeysTPM2
import HardwareKeysTPM2Wire

extension Home {
    /// Is an SSH agent until the task is cancelled.
    ///
    /// PINs and approvals come from the home's authentication context.
    ///
    /// - Parameters:
    ///   - socket: Where to listen: the value for `SSH_AUTH_SOCK`. Only this user and root are answered.
    ///   - names: The keys to serve; when nil, those given to ``addSSHKey(named:confirming:)``.
    ///   - otherAgent: The socket of an agent that gets `ssh-add` and the requests for other keys.
    ///   - signsAnythingForwarded: Lets hosts that the agent is forwarded to have more signed than logins and files.
    ///   - confirm: Asked before each signature, with a question for the user. When the client hangs up, it is cancelled.
    ///   - confirmsEveryKey: If false, `confirm` is asked only for the keys that were added with `confirming`.
    ///   - log: Told why a key is not offered or a request was refused. It never gets a secret.
    public func serveSSHAgent(
        at socket: URL, only names: [String]? = nil, proxying otherAgent: URL? = nil,
        signsAnythingForwarded: Bool = false, confirm: (@Sendable (String) async throws -> Bool)? = nil,
        confirmsEveryKey: Bool = true,
        log: @escaping @Sendable (String) -> Void
    ) async throws {
        guard names?.isEmpty != true else {
            throw HardwareKeyError(
                .invalidInput, "The list of keys to serve is empty. Name some, or give nil for those that were added.")
        }
        var agent = sshAgent(only: names ?? [], checkingCredentials: Self.checkCredentials) { log($0.inSwift) }
        agent.otherAgent = otherAgent?.filePath
        agent.signsAnythingForwarded = signsAnythingForwarded
        if let confirm {
            agent.confirm = { question, _ in try await confirm(question) }
            agent.confirmsEveryKey = confirmsEveryKey
        }
        try await Self.listening(at: socket, agent.serve)
    }

    /// Keeps what `ssh-keygen -s` wrote with the key, for the agent to offer. It needs no hardware.
    ///
    /// A certificate replaces the one from the same authority.
    ///
    /// - Parameters:
    ///   - certificates: One a line.
    ///   - name: The key's name.
    ///   - removingOthers: Whether those from other authorities go too.
    /// - Returns: Warnings for people, such as that a certificate has expired.
    @discardableResult
    public func installSSHCertificates(_ certificates: Data, forKeyNamed name: String, removingOthers: Bool = false)
        async throws -> [String]
    {
        let key = try await keys.requiredSigningKey(named: name)
        return try await offload {
            try keys.installSSHCertificates(certificates, for: key, only: removingOthers).warnings.map(\.inSwift)
        }
    }

    /// - Parameter checkCredentials: Throws for a key whose PIN or approval there is no way to get.
    package func sshAgent(
        only names: [String],
        checkingCredentials checkCredentials: @escaping @Sendable (HardwareSigningKey) throws -> Void,
        log: @escaping Log
    ) -> SSHAgent {
        let findObstacles: SSHAgent.ObstacleSearch = { keys in
            let inHardware = try? await store.perform(.obstacles, keys.map(\.stored))
            return keys.enumerated().map { index, key in
                do { try checkCredentials(key) } catch { return error }
                return inHardware?[index]
            }
        }
        return SSHAgent(
            keys: keys, only: names, addedNames: { try await sshKeyNames(log: log) }, refusing: ApprovalReference.all,
            findObstacles: findObstacles, log: log)
    }

    @Sendable private static func checkCredentials(of key: HardwareSigningKey) throws {
        let context = key.stored.authentication
        if key.accessControl.has(.needsApprover), !context.hasApprover {
            throw HardwareKeyError(.notApproved, "It needs approvals, and the authentication context has no approver.")
        }
        if key.accessControl.requiresSecurityKey, !context.hasSecurityKey {
            throw HardwareKeyError(.notApproved, "It needs a security key, and the authentication context has none.")
        }
        if key.accessControl.requiresPIN, try context.givenPIN(for: key.dataRepresentation) == nil, !context.hasPrompt {
            throw HardwareKeyError(.pinRequired, "It needs a PIN, and the authentication context has no PIN or prompt.")
        }
    }
}
