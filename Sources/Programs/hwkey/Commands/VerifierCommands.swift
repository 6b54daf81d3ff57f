import FoundationEssentials
import HardwareKeys
import HardwareKeysAttestation
import HardwareKeysEncoding
import HardwareKeysHome
import HardwareKeysPostgres
import HardwareKeysSystem

extension Option {
    static let registry = Option(
        "registry", "PATH_OR_URL",
        help:
            "A SQLite file, or PostgreSQL's URL or keyword string. Also HWKEY_REGISTRY; by default registry.sqlite in --home."
    )
    fileprivate static let lifetime = Option(
        "lifetime", "SECONDS", help: "How long the challenge lasts; 300 by default.")
    static let challenge = Option(
        "challenge", "CHALLENGE", help: "The challenge, which the client data must contain.", required: true)
    fileprivate static let roots = Option(
        "roots", "PATH", help: "A file or folder with your authority's or Apple's root.", required: true,
        repeatable: true)
    fileprivate static let attestation = Option(
        "attestation", "FILE", help: "The attestation object, as bytes or Base64.", required: true)
    fileprivate static let assertion = Option(
        "assertion", "FILE", help: "The assertion, as bytes or Base64.", required: true)
    fileprivate static let keyID = Option("key-id", "ID", help: "The id that registering printed.", required: true)
    fileprivate static let demandedPCRs = Option(
        "pcrs", "LIST", help: "Demand a key bound to these values (7=HEX,11=HEX).")
    fileprivate static let demandedAuthority = Option(
        "boot-authority", "PUBLIC", help: "Demand a key bound to this boot authority.")
    fileprivate static let demandedApprover = Option("approver", "PUBLIC", help: "Demand a key with this approver.")
    fileprivate static let replayWindow = Option(
        "replay-window", "COUNT", help: "Accept, once each, counters up to this far below the highest; 64 by default.")
    static let requireHostID = Option(
        "require-host-id", help: "Refuse what has no host id, and so could not be barred by revoke-host.")
    static let allowMissingHostID = Option(
        "allow-missing-host-id", help: "Accept a host that enrolled without an id, and so cannot be revoked.")
    static let unseen = Option("unseen", help: "Take the id even if it has not been seen here.")
    fileprivate static let allowSHA1 = Option(
        "allow-sha1", help: "Accept statements signed with SHA-1, as Windows makes them.")
    fileprivate static let allowDevelopment = Option(
        "allow-development", help: "Accept Apple's development environment.")
}

extension Command {
    static let verifierCommands = [
        Command(
            "verifier challenge", "Print a challenge that can be used once.", options: [.lifetime, .registry],
            example: "hwkey verifier challenge --registry keys.sqlite"
        ) { call in
            let lifetime = Duration.seconds(try call.number(.lifetime, in: 1...31_536_000) ?? 300)
            try call.output(.text).finish(
                line: try await call.registry(creating: true).makeChallenge(lifetime: lifetime))
        },
        Command(
            "verifier register [CLIENT_DATA]", "Check an attestation, register its key and print the key's id.",
            options: [
                .roots, .app, .challenge, .attestation, .demandedPCRs, .demandedAuthority, .demandedApprover,
                .requireHostID, .allowMissingHostID, .allowSHA1, .allowDevelopment, .registry, .json,
            ],
            example:
                "hwkey verifier register --roots root.pem --app com.example.agent --challenge \"$C\" --attestation attestation.bin hello.json"
        ) { call in
            var policy = AttestationPolicy(
                accessControl: try await call.demandedAccess(), allowsSHA1: call.has(.allowSHA1),
                allowsDevelopment: call.has(.allowDevelopment))
            policy.requiresHostID = call.has(.requireHostID)
            policy.allowsMissingHostID = call.has(.allowMissingHostID)
            let key = try await AttestationVerifier(
                appID: call[.app] ?? "", roots: try call.roots(.roots), policy: policy
            ).register(
                attestation: try call.message(call[.attestation], "The attestation"),
                clientData: try call.clientData(0),
                challenge: call[.challenge]?.trimmed ?? "", in: try await call.registry())
            try call.report(key) { _ in [key.keyID] }
        },
        Command(
            "verifier check [CLIENT_DATA]", "Check an assertion by a registered key.",
            options: [
                .app, .keyID, .challenge, .assertion, .replayWindow, .requireHostID, .allowMissingHostID, .registry,
                .json,
            ],
            example:
                "hwkey verifier check --app com.example.agent --key-id \"$ID\" --challenge \"$C\" --assertion assertion.bin request.json"
        ) { call in
            var policy = AttestationPolicy()
            policy.replayWindow =
                try call.number(.replayWindow, in: 0...SQLRegistry.widestWindow) ?? policy.replayWindow
            policy.requiresHostID = call.has(.requireHostID)
            policy.allowsMissingHostID = call.has(.allowMissingHostID)
            let key = try await AttestationVerifier(appID: call[.app] ?? "", roots: try TrustedRoots(), policy: policy)
                .check(
                    assertion: try call.message(call[.assertion], "The assertion"), clientData: try call.clientData(0),
                    challenge: call[.challenge]?.trimmed ?? "", keyID: call[.keyID] ?? "", in: try await call.registry()
                )
            Console.say("The assertion is valid. Its counter is \(key.counter).")
            try call.report(key) { _ in [] }
        },
        Command(
            "verifier list", "List the registered keys.", options: [.registry, .json],
            example: "hwkey verifier list --json"
        ) { call in
            let keys = try await call.registry().keys()
            try call.report(keys) { isTerminal in
                let rows = keys.map {
                    [
                        $0.keyID, $0.appID.escaped, $0.format.escaped, String($0.counter),
                        $0.isRevoked ? "revoked" : "active",
                    ]
                }
                return table((isTerminal ? [["KEY ID", "APP", "FORMAT", "COUNTER", "STATE"]] : []) + rows)
            }
        },
        Command(
            "verifier revoke KEY_ID", "Bar a key from every app for good.", options: [.unseen, .registry],
            example: "hwkey verifier revoke \"$ID\""
        ) { call in
            try await call.registryToRevokeIn().revoke(keyID: call.name, unseen: call.has(.unseen))
            Console.say("Revoked the key.")
        },
    ]
}

extension Invocation {
    fileprivate func demandedAccess() async throws -> AccessControl {
        var access = try await accessControl(among: [.bootAuthority, .approver])
        if let list = self[.pcrs] { access.bootState = try await bootState(list, readingTPM: false) }
        return access
    }
}
