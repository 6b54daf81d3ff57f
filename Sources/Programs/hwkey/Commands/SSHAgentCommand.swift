import FoundationEssentials
import HardwareKeys
import HardwareKeysEncoding
import HardwareKeysHome
import HardwareKeysSSH
import HardwareKeysSystem

extension Option {
    fileprivate static let servedKey = Option(
        "key", "NAME", help: "Serve only this key; by default, those given to `hwkey ssh add`.", repeatable: true)
    fileprivate static let rememberPIN = Option(
        "remember-pin", "SECONDS", help: "How long a PIN is used without asking again; 60 by default.")
    static let rememberTouch = Option(
        "remember-touch", "SECONDS", help: "How long a security key's touch serves for its key; 0 by default.")
    fileprivate static let confirm = Option(
        "confirm", help: "Ask before each signature. No answer in a minute, or --timeout, is no.")
    fileprivate static let proxy = Option("proxy", "SOCKET", help: "Pass other keys and ssh-add on to the agent there.")
    fileprivate static let askOnTerminal = Option(
        "ask-on-terminal", help: "Ask on the terminal of the program that wants the signature, if it has one.")
    fileprivate static let signAnything = Option(
        "sign-anything", help: "Let hosts that the agent is forwarded to have more signed than logins and files.")
}

extension Command {
    static let sshAgent = Command(
        "ssh-agent", "Serve the keys that were added to ssh and git.",
        details: "It stays in the foreground, and asks for PINs through SSH_ASKPASS. ssh-add -x locks it.",
        options: [.socket, .servedKey, .rememberPIN, .rememberTouch, .confirm, .proxy, .askOnTerminal, .signAnything],
        example: "hwkey ssh-agent --socket \"$XDG_RUNTIME_DIR/hwkey/agent\"", run: serveSSH)
}

extension Invocation {
    @Sendable fileprivate func checkCredentials(of key: HardwareSigningKey) throws {
        let canAsk = Console.canAsk || has(.askOnTerminal)
        let hasApprover = has(.approverCommand) || Environment.variable("HWKEY_APPROVER_COMMAND") != nil
        if key.accessControl.has(.needsApprover), !hasApprover {
            throw HardwareKeyError(.notApproved, "It needs approvals. Start the agent with --approver-command.")
        }
        guard key.accessControl.requiresPIN else { return }
        guard try key.stored.authentication.givenPIN(for: key.dataRepresentation) != nil || canAsk else {
            throw HardwareKeyError(
                .pinRequired,
                "It needs a PIN, and there is no way to ask. Start the agent with SSH_ASKPASS set, or --ask-on-terminal."
            )
        }
    }
}

private func serveSSH(_ call: Invocation) async throws {
    let memory = Duration.seconds(try call.number(.rememberPIN, in: 0...31_536_000) ?? 60)
    let (context, asksOnTerminal) = (try call.authentication(remembering: memory), call.has(.askOnTerminal))
    var agent = call.home.authenticated(by: context).sshAgent(
        only: call.values(of: .servedKey), checkingCredentials: call.checkCredentials, log: Console.log)
    agent.signsAnythingForwarded = call.has(.signAnything)
    agent.otherAgent = call[.proxy]
    guard agent.otherAgent != "" else {
        throw HardwareKeyError.usage("--proxy is empty. Name the other agent's socket.")
    }
    if asksOnTerminal {
        agent.authenticationOfLocalClient = { client in
            context.asking(
                through: { try await PINEntry.ask($0, at: .dialog(client: client)) },
                securityKey: PINEntry.securityKey(askedAt: .dialog(client: client), timeout: call.timeout))
        }
    }
    agent.confirmsEveryKey = call.has(.confirm)
    guard !call.has(.confirm) || Console.canAsk || asksOnTerminal else { throw Console.noWayToConfirm }
    agent.confirm = { question, client in
        try await Console.confirm(
            question, at: .dialog(client: asksOnTerminal ? client : nil), within: call.timeout ?? .seconds(60))
    }
    let listener = try call.listen { "The agent is listening. Set SSH_AUTH_SOCK to \($0)." }
    try await agent.serve(on: listener)
}
