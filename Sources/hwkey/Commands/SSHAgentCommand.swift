import FoundationEssentials
import HardwareKeys
import HardwareKeysEncoding
import HardwareKeysHome
import HardwareKeysSSH
import HardwareKeysSystem
import HardwareKeysTPM2
import HardwareKeysTPM2Wire

extension Option {
    fileprivate static let servedKey = Option(
        "key", "NAME", help: "Serve only this key; all signing keys by default.", repeatable: true)
    fileprivate static let rememberPIN = Option(
        "remember-pin", "SECONDS", help: "How long a PIN is used without asking again; 60 by default.")
    fileprivate static let confirm = Option(
        "confirm", help: "Ask before each signature. No answer in a minute, or --timeout, is no.")
    fileprivate static let proxy = Option("proxy", "SOCKET", help: "Pass other keys and ssh-add on to the agent there.")
    fileprivate static let askOnTerminal = Option(
        "ask-on-terminal", help: "Ask on the terminal of the program that wants the signature, if it has one.")
    fileprivate static let signAnything = Option(
        "sign-anything", help: "Let hosts that the agent is forwarded to have more signed than SSH's own messages.")
}

extension Command {
    static let sshAgent = Command(
        "ssh-agent", "Serve the signing keys to ssh and git.",
        details: "It stays in the foreground, and asks for PINs through SSH_ASKPASS. ssh-add -x locks it.",
        options: [.socket, .servedKey, .rememberPIN, .confirm, .proxy, .askOnTerminal, .signAnything],
        example: "hwkey ssh-agent --socket \"$XDG_RUNTIME_DIR/hwkey/agent\"", run: serveSSH)
}

extension Invocation {
    fileprivate func obstacles(to keys: [HardwareKey]) async throws -> [(any Error)?] {
        let canAsk = Console.canAsk || has(.askOnTerminal)
        let hasApprover = has(.approverCommand) || Environment.variable("HWKEY_APPROVER_COMMAND") != nil
        func checkCredentials(of key: HardwareKey) throws {
            if key.accessControl.approver != nil, !hasApprover {
                throw HardwareKeyError(.notApproved, "It needs approvals. Start the agent with --approver-command.")
            }
            guard key.accessControl.requiresPIN else { return }
            guard try key.authentication.givenPIN(for: key.dataRepresentation) != nil || canAsk else {
                throw HardwareKeyError(
                    .pinRequired,
                    "It needs a PIN, and there is no way to ask. Start the agent with SSH_ASKPASS set, or --ask-on-terminal."
                )
            }
        }
        let inTPM = try? await home.tpm().obstacles(to: keys)
        return keys.enumerated().map { index, key in
            do { try checkCredentials(of: key) } catch { return error }
            return inTPM?[index]
        }
    }
}

private func serveSSH(_ call: Invocation) async throws {
    let memory = Duration.seconds(try call.number(.rememberPIN, in: 0...31_536_000) ?? 60)
    var agent = SSHAgent(
        keys: call.home.authenticated(by: try call.authentication(remembering: memory)).keys,
        only: call.values(of: .servedKey),
        refusing: ApprovalReference.all, findObstacles: call.obstacles(to:), log: Console.log)
    agent.signsAnythingForwarded = call.has(.signAnything)
    agent.otherAgent = call[.proxy]
    guard agent.otherAgent != "" else {
        throw HardwareKeyError.usage("--proxy is empty. Name the other agent's socket.")
    }
    if call.has(.askOnTerminal) { Console.preferTerminal { SSHAgent.localClient.flatMap(File.terminal(heldBy:)) } }
    if call.has(.confirm) {
        guard Console.canAsk || call.has(.askOnTerminal) else { throw Console.noWayToConfirm }
        let patience = Duration.seconds(try call.number(.timeout, in: 1...86400) ?? 60)
        agent.confirm = { try await Console.confirm($0, within: patience) }
    }
    let listener = try call.listen { "The agent is listening. Set SSH_AUTH_SOCK to \($0)." }
    let ownPath = String(decoding: listener.ownAddress?.prefix { $0 != 0 } ?? Data(), as: UTF8.self)
    if let other = agent.otherAgent, FileSystem.resolved(other) == FileSystem.resolved(ownPath) {
        throw HardwareKeyError.usage("--proxy names this agent's own socket. Give the other agent's.")
    }
    try await agent.serve(on: listener)
}
