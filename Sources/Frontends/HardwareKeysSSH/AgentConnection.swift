package import FoundationEssentials
import HardwareKeys
import HardwareKeysCrypto
import HardwareKeysEncoding
import HardwareKeysSystem

/// Answers one client of the agent, and decides what it may do.
package final class AgentConnection: Conversation {
    private let agent: SSHAgent
    private let process: Int32?
    private let other: OtherAgent?
    /// Never taken back: whatever follows such a bind comes from the remote host.
    private let wasForwarded = Locked(false)
    /// The server that a program on this machine says it talks to.
    private let boundHostKey = Locked<Data?>(nil)

    package init(to agent: SSHAgent, from process: Int32?) {
        self.agent = agent
        self.process = process
        other = agent.otherAgent.map { OtherAgent(path: $0, log: agent.log) }
    }

    private var isForwarded: Bool { wasForwarded.withLock { $0 } }
    private var localClient: Int32? { isForwarded ? nil : process }

    /// The protocol's failure has no room for a reason, so that goes to the log.
    package func respond(to message: Data) async -> Data {
        do {
            return try await answer(message)
        } catch {
            if !(error is CancellationError) { agent.log("\(error)") }
            return AgentMessage.failure
        }
    }

    private func answer(_ message: Data) async throws -> Data {
        switch try AgentMessage(parsing: message) {
        case .bind(let hostKey, let isForwarding):
            boundHostKey.withLock { $0 = hostKey }
            if isForwarding { wasForwarded.withLock { $0 = true } }
            try await other?.pass(bind: message, isForwarding: isForwarding)
            return AgentMessage.success
        case .list:
            return try AgentMessage.answer(listing: agent.lock.isLocked ? [] : try await identities())
        case .sign(let key, let data, let flags):
            return try await sign(data, with: key, flags: flags, request: message)
        case .lock(let password):
            agent.authentication.forgetRememberedPINs()
            try refuseIfForwarded()
            guard try agent.lock.lock(with: password) else { return AgentMessage.failure }
            agent.authentication.forgetRememberedPINs()
            try await other?.pass(lock: message)
            return AgentMessage.success
        case .unlock(let password):
            try refuseIfForwarded()
            // The other agent may have been locked by itself.
            guard agent.lock.isLocked else { return await passOn(message) }
            guard try await agent.lock.unlock(with: password) else { return AgentMessage.failure }
            _ = await passOn(message)
            return AgentMessage.success
        case .removeAll:
            try startRemoving()
            agent.log("Remembered PINs are forgotten. Keys in hardware stay until \(step: .removeSSHKey).")
            return other == nil ? AgentMessage.success : await passOn(message)
        case .remove(let blob):
            try startRemoving()
            guard let key = try await ownKey(blob) else { return await passOn(message) }
            throw Self.refusal(
                "Remembered PINs are forgotten, but the \(key.label) stays until \(step: .removeSSHKey).")
        case .query: return try AgentMessage.answerToQuery()
        case .add where other == nil:
            throw Self.refusal(
                "This agent keeps no keys in memory. Use \(step: .addSSHKey), or start it with \(step: .proxying).")
        case .add, .other:
            try refuseIfForwarded()
            try refuseIfLocked()
            return await passOn(message)
        }
    }

    private func startRemoving() throws {
        agent.authentication.forgetRememberedPINs()
        try refuseIfForwarded()
        try refuseIfLocked()
    }

    private func ownKey(_ blob: Data?) async throws -> HardwareSigningKey? {
        guard let publicKey = try unlessMalformed({ try blob.map(AnyPublicKey.init(sshBlob:)) }) else { return nil }
        return try await agent.catalog.signer(for: publicKey)
    }

    private func identities() async throws -> [IdentityCatalog.Identity] {
        let own = try await agent.catalog.identities().map { (blob: $0.blob, name: $0.name.escaped) }
        let others = try await other?.identities() ?? []
        return own + others.filter { identity in !own.contains { $0.blob == identity.blob } }
    }

    private func sign(_ data: Data, with blob: Data, flags: UInt32, request: Data) async throws -> Data {
        try refuseIfLocked()
        let purpose = SigningPurpose(of: data, by: blob)
        try checkMayBeSigned(data, for: purpose)
        let key = try await ownKey(blob)
        guard key != nil || other != nil else { return AgentMessage.failure }
        let confirms = try await offload {
            try self.agent.confirmsEveryKey || key.map(self.agent.keys.needsConfirming) == true
        }
        let isSeen = confirms || key?.accessControl.has(.asksSomeone) == true
        let (asker, deed) = isSeen ? try await offload { self.describe(purpose) } : ("a program", "sign")
        if confirms {
            try await confirm(key.map { "the \($0.label)" } ?? "a key of the other agent", by: asker, to: deed)
        }
        try refuseIfLocked()
        guard let key else { return await passOn(request) }
        guard let kind = AgentMessage.signatureKind(for: key.publicKey.shape, flags: flags) else {
            throw Self.refusal(
                "A client asked the \(key.label) for a signature with SHA-1, which is broken. Use rsa-sha2-256 or rsa-sha2-512."
            )
        }
        let context = localClient.flatMap { agent.authenticationOfLocalClient?($0) } ?? agent.authentication
        let signature = try await key.authenticated(by: context, reason: "\(deed), for \(asker)")
            .signature(forDigest: try kind.hash.digest(data))
        // It may have been locked while the PIN was being typed.
        if agent.lock.isLocked { agent.authentication.forgetRememberedPINs() }
        try refuseIfLocked()
        return try AgentMessage.answer(signature: signature, named: kind.name, by: key.publicKey.shape)
    }

    private func checkMayBeSigned(_ data: Data, for purpose: SigningPurpose?) throws {
        // Not every forwarded connection says so, and a boot approval could never be taken back.
        let isApproval = agent.approvalEndings.contains { data.suffix($0.count) == $0 }
        if isApproval { throw Self.refusal("A client asked for an approval to be signed, which the agent never does.") }
        let isForOneUse =
            switch purpose {
            case .login, .file: true
            case .certificate, nil: false
            }
        if isForwarded, !isForOneUse, !agent.signsAnythingForwarded {
            throw Self.refusal(
                "A remote host asked for something to be signed that is no SSH login or file signature. To allow "
                    + "that, start the agent with \(step: .signsAnythingForwarded).")
        }
    }

    /// For the user's eyes. It reads files.
    private func describe(_ purpose: SigningPurpose?) -> (asker: String, deed: String) {
        let (program, deed) = (RunningProgram.describe(process), purpose?.description ?? "sign something unknown")
        let asker = isForwarded ? "a remote host through \(program)" : program
        guard case .login(_, let named)? = purpose else { return (asker, deed) }
        let hostKey = named ?? (isForwarded ? nil : boundHostKey.withLock { $0 })
        let hints = process.flatMap(RunningProgram.init)?.arguments ?? []
        return (asker, "\(deed) at \(hostKey.map { KnownHosts.describe($0, hints: hints) } ?? "an unknown host")")
    }

    private func confirm(_ key: String, by asker: String, to deed: String) async throws {
        guard let confirm = agent.confirm else {
            throw Self.refusal("Each use of \(key) needs confirming, and this agent can't ask.")
        }
        guard try await confirm("Let \(asker) use \(key) to \(deed)?", localClient) else {
            throw Self.refusal("The use of \(key) was not confirmed.")
        }
    }

    private func passOn(_ message: Data) async -> Data {
        await other?.answer(to: message, within: OtherAgent.slowAnswer) ?? AgentMessage.failure
    }

    private func refuseIfForwarded() throws {
        if isForwarded {
            throw Self.refusal("A remote host asked for more than a list or a signature, which it never gets.")
        }
    }

    private func refuseIfLocked() throws {
        if agent.lock.isLocked { throw Self.refusal("The agent is locked. Unlock it with ssh-add -X.") }
    }

    private static func refusal(_ message: Explanation) -> HardwareKeyError {
        HardwareKeyError(.usageNotPermitted, advising: message)
    }
}
