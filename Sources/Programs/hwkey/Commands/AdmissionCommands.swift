import FoundationEssentials
import Glibc
import HardwareKeys
import HardwareKeysAttestation
import HardwareKeysCrypto
import HardwareKeysEncoding
import HardwareKeysHome
import HardwareKeysIdentity
import HardwareKeysProgram
import HardwareKeysSystem

extension Option {
    fileprivate static let admittedName = Option(
        "san", "NAME", help: "One of the host's names: DNS:, IP:, email: or URI: and its value.", required: true,
        repeatable: true)
    fileprivate static let certificateLifetime = Option(
        "lifetime", "SECONDS", help: "How long its certificates last; 86400 by default.")
}

extension Command {
    static let admissionCommands = [
        Command(
            "authority admit DIR HOST_ID", "Give a host the names for its TLS certificates.",
            details:
                "They replace its earlier names. Its lifetime and what is demanded of its boot stay, unless they are given.",
            options: [
                .admittedName, .certificateLifetime, .demandedValues, .requireSecureBoot, .anyBoot, .unseen,
                .authorityRegistry, .json,
            ],
            example: "hwkey authority admit authority \"$HOST\" --san web1.example.com", run: admit),
        Command(
            "authority hosts DIR", "List who has enrolled, who is admitted, and each one's last certificate.",
            options: [.authorityRegistry, .json], example: "hwkey authority hosts authority", run: listHosts),
        Command(
            "authority answer DIR", "Answer one message of a host, from standard input to standard output.",
            details:
                "Put it behind SSH's forced command, a socket unit or a web server. A refusal is answered too, and both are logged in DIR/log.",
            options: [.authorityRegistry], example: "hwkey authority answer /var/lib/hwkey-authority", run: answer),
    ]
}

private func admit(_ call: Invocation) async throws {
    guard !call.has(.anyBoot) || !(call.has(.demandedValues) || call.has(.requireSecureBoot)) else {
        throw HardwareKeyError.usage(
            "--any-boot drops all that is demanded of the boot. Give it alone, and then the new demands.")
    }
    let (names, lifetime) = (try call.alternativeNames(), try call.number(.certificateLifetime, in: 10...397 * 86400))
    var state: BootState?
    if let list = call[.demandedValues] { state = try await call.bootState(list, readingTPM: false) }
    let changed = try await call.authority().admit(
        hostID: call.operand(1) ?? "", in: try await call.authorityRegistry(), unseen: call.has(.unseen)
    ) { [state] old in
        var admission = old ?? AttestationAuthority.Admission(names: names)
        if call.has(.anyBoot) { (admission.bootState, admission.requiresSecureBoot) = (nil, false) }
        admission.names = names
        admission.lifetime = lifetime.map(Duration.seconds) ?? admission.lifetime
        admission.bootState = state ?? admission.bootState
        admission.requiresSecureBoot = admission.requiresSecureBoot || call.has(.requireSecureBoot)
        return admission
    }
    Console.say("The host is admitted. Its peers must trust \((call.name + "/tls-root.pem").quoted).")
    try call.report(changed: changed)
}

private struct HostReport: Encodable {
    struct LastCertificate: Encodable {
        let serial: String?
        let expires: Date?
    }

    let hostID: String
    let state: String
    let names: [String]
    let lifetime: Int64?
    let pcrs: BootState?
    let requiresSecureBoot: Bool?
    let lastCertificate: LastCertificate?

    init(_ host: AttestationAuthority.Host) throws {
        (hostID, state) = (host.hostID, host.isRevoked ? "revoked" : host.admission == nil ? "enrolled" : "admitted")
        names = host.admission?.names.map(\.description) ?? []
        (lifetime, pcrs, requiresSecureBoot) = (
            host.admission?.lifetime.components.seconds, host.admission?.bootState, host.admission?.requiresSecureBoot
        )
        lastCertificate = try host.lastCertificate.flatMap(Certificate.init(der:)).map {
            LastCertificate(serial: $0.serialNumber?.hex, expires: $0.validity?.end)
        }
    }
}

private func listHosts(_ call: Invocation) async throws {
    let hosts = try await call.authority().hosts(in: try await call.authorityRegistry()).map(HostReport.init)
    try call.report(hosts) { isTerminal in
        let rows = hosts.map {
            [
                $0.hostID, $0.state, $0.lastCertificate?.expires?.formatted(.iso8601) ?? "none",
                $0.names.joined(separator: " "),
            ]
        }
        return table((isTerminal ? [["HOST ID", "STATE", "CERTIFICATE UNTIL", "NAMES"]] : []) + rows)
    }
}

private func answer(_ call: Invocation) async throws {
    let (authority, output) = (try call.authority(), try call.output(.binary()))
    let (answer, outcome) = try await authority.answer(wording: \.inShell) {
        let patience = call.timeout ?? .seconds(30)
        return (try await offload { try readMessage(within: patience) }, try await call.authorityRegistry())
    }
    try output.finish(with: answer)
    if let event = try outcome.get() { Console.say("\(event.prefix(1).uppercased() + event.dropFirst()).") }
}

private func readMessage(within patience: Duration) throws -> Data {
    var (message, chunk) = (Data(), Data(count: 1 << 16))
    let deadline = ContinuousClock.now + patience
    while .now < deadline {
        guard try File.standardInput.wait(for: POLLIN, until: deadline) else { continue }
        let count = try chunk.withUnsafeMutableBytes(File.standardInput.read)
        guard count > 0 else { return message }
        message += chunk.prefix(count)
        try Limit.check(message.count, atMost: FleetMessage.limit, "The message")
    }
    throw HardwareKeyError(
        .invalidInput,
        "The message did not end within \(patience.spoken). The transport must close its side after sending.")
}
