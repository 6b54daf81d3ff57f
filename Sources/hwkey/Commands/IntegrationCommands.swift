import CHardwareKeysSystem
import FoundationEssentials
import Glibc
import HardwareKeys
import HardwareKeysAge
import HardwareKeysEncoding
import HardwareKeysHome
import HardwareKeysIdentity
import HardwareKeysProgram
import HardwareKeysSSH
import HardwareKeysSystem
import HardwareKeysTPM2
import HardwareKeysTPM2Wire

extension Option {
    fileprivate static let subject = Option("subject", "SUBJECT", help: "As in /CN=host/O=Example.", required: true)
    fileprivate static let alternativeName = Option(
        "san", "NAME", help: "An alternative name: DNS:, IP:, email: or URI: and its value.", repeatable: true)
    fileprivate static let challengePasswordFile = Option(
        "challenge-password-file", "FILE", help: "Put this password, which the authority gave you, into the request.")
    fileprivate static let days = Option("days", "COUNT", help: "How long the certificate lasts; 365 by default.")
    fileprivate static let socket = Option(
        "socket", "PATH", help: "Where to listen. Not needed when systemd passes the socket.")
    fileprivate static let servedKey = Option(
        "key", "NAME", help: "Serve only this key; all signing keys by default.", repeatable: true)
    fileprivate static let onlyCertificate = Option("only", help: "Remove the key's other certificates.")
    fileprivate static let rememberPIN = Option(
        "remember-pin", "SECONDS", help: "How long a PIN is used without asking again; 60 by default.")
}

extension Command {
    static let integrationCommands = [
        Command(
            "csr NAME", "Write a PKCS #10 certificate request.",
            options: [.subject, .alternativeName, .challengePasswordFile, .output],
            example: "hwkey csr device --subject /CN=host.example.com --san DNS:host.example.com"
        ) { call in
            let password = try call.readPIN(.challengePasswordFile)?.bytes
            try call.output(password == nil ? .text : .secret).finish(
                line: try await call.key().certificateRequest(
                    subject: try call.subject(), alternativeNames: try call.alternativeNames(), password: password))
        },
        Command(
            "certificate NAME", "Write a self-signed certificate.",
            options: [.subject, .alternativeName, .days, .output],
            example: "hwkey certificate device --subject /CN=host --days 90 -o host.crt"
        ) { call in
            let lifetime = Duration.seconds((try call.number(.days, in: 1...36500) ?? 365) * 86400)
            try call.output(.text).finish(
                line: try await call.key().selfSignedCertificate(
                    subject: try call.subject(), alternativeNames: try call.alternativeNames(), lifetime: lifetime))
        },
        Command(
            "jwt NAME [CLAIMS_FILE]", "Sign a JSON object as an ES256 token.",
            details: "Nothing is added to the claims, so put in exp yourself.",
            options: [.output], example: "echo '{\"sub\":\"host\"}' | hwkey jwt device"
        ) { call in
            try call.output(.secret).finish(
                line: try await call.key().jwt(
                    claimsJSON: try call.contents(call.operand(1), limit: Limit.protocolMessage, "The claims")))
        },
        Command(
            "ssh-agent", "Serve the signing keys to ssh and git.",
            details: "It stays in the foreground, and asks for PINs through SSH_ASKPASS.",
            options: [.socket, .servedKey, .rememberPIN],
            example: "hwkey ssh-agent --socket \"$XDG_RUNTIME_DIR/hwkey/agent\"",
            run: serveSSH),
        Command(
            "ssh-certificate NAME [FILE]", "Install a key's SSH certificate, which the agent then offers.",
            details: "It replaces one from the same authority. Those from other authorities stay until they expire.",
            options: [.onlyCertificate], example: "hwkey ssh-certificate device device-cert.pub"
        ) { call in
            let keys = call.home.keys
            let (notes, warnings) = try keys.installSSHCertificates(
                try call.contents(call.operand(1), "The certificate"),
                for: try await keys.requiredKey(named: call.name),
                only: call.has(.onlyCertificate))
            notes.forEach(Console.say)
            warnings.forEach(Console.warn)
        },
        Command(
            "age-identity NAME", "Write an identity file for age.",
            details: "It holds no secret. age-plugin-hwkey must be on the PATH.",
            options: [.output], example: "hwkey age-identity device > identity.txt"
        ) { call in
            let key = try await call.home.keys.requiredKey(named: call.name)
            try key.require(.agreement)
            if call.has(.home) || call.has(.tpm) {
                Console.warn(
                    "age cannot pass --home or --tpm to its plugin. Set HWKEY_HOME and HWKEY_TPM when you decrypt.")
            }
            try call.output(.text).finish(
                line:
                    "# key: \(call.name.quoted)\n# recipient: \(key.publicKey.ageRecipient)\n\(AgeIdentity.encode(key.publicKey))"
            )
        },
    ]
}

extension Invocation {
    fileprivate func subject() throws -> DistinguishedName {
        let subject = try DistinguishedName(inOpenSSLsForm: self[.subject] ?? "")
        subject.doubts.forEach(Console.warn)
        return subject
    }

    fileprivate func obstacles(to keys: [HardwareKey]) async throws -> [(any Error)?] {
        let canAsk = Console.canAsk
        let hasApprover = has(.approverCommand) || Environment.variable("HWKEY_APPROVER_COMMAND") != nil
        func checkCredentials(of key: HardwareKey) throws {
            if key.accessControl.approver != nil, !hasApprover {
                throw HardwareKeyError(.notApproved, "It needs approvals. Start the agent with --approver-command.")
            }
            guard key.accessControl.requiresPIN else { return }
            guard try key.authentication.givenPIN(for: key.dataRepresentation) != nil || canAsk else {
                throw HardwareKeyError(
                    .pinRequired, "It needs a PIN, and there is no way to ask. Start the agent with SSH_ASKPASS set.")
            }
        }
        let inTPM = try? await home.tpm().obstacles(to: keys)
        return keys.enumerated().map { index, key in
            do { try checkCredentials(of: key) } catch { return error }
            return inTPM?[index]
        }
    }

    fileprivate func alternativeNames() throws -> [AlternativeName] {
        let names = try values(of: .alternativeName).flatMap(AlternativeName.list(parsing:))
        names.compactMap(\.doubt).forEach(Console.warn)
        return names
    }
}

private func serveSSH(_ call: Invocation) async throws {
    let memory = Duration.seconds(try call.number(.rememberPIN, in: 0...31_536_000) ?? 60)
    let agent = SSHAgent(
        keys: call.home.authenticated(by: try call.authentication(remembering: memory)).keys,
        only: call.values(of: .servedKey),
        refusing: ApprovalReference.all, findObstacles: call.obstacles(to:), log: Console.log)
    Program.becomeServer()
    if Environment.variable("LISTEN_PID") == String(getpid()), Environment.variable("LISTEN_FDS") == "1" {
        for name in ["LISTEN_PID", "LISTEN_FDS", "LISTEN_FDNAMES"] { Inheritance.withhold(name) }
        _ = fcntl(3, F_SETFD, FD_CLOEXEC)
        return try await agent.serve(on: File(owning: 3, name: "systemd's socket"))
    }
    guard let path = call[.socket], !path.isEmpty else { throw HardwareKeyError.usage("--socket PATH is missing.") }
    let listener = try SSHAgent.listen(at: path)
    hwk_remove_on_signal(path)
    Console.say("The agent is listening. Set SSH_AUTH_SOCK to \(FileSystem.resolved(path).quoted).")
    try await agent.serve(on: listener)
}
