import Foundation
import HardwareKeys
import HardwareKeysAttestation
import HardwareKeysCrypto
import HardwareKeysEncoding
import HardwareKeysIdentity
import HardwareKeysPostgres
import HardwareKeysSQLite
import HardwareKeysSystem
import Testing

/// One suite, for each database.
struct RegistryTests {
    struct Place: Sendable {
        let kind: String
        let scratch: Scratch

        func open() async throws -> SQLRegistry {
            kind == "sqlite"
                ? try await .sqlite(at: scratch["registry"])
                : try await .postgres("postgresql:///postgres?user=postgres&host=\(scratch["postgres"].filePath)")
        }

        func server(_ action: String) async throws {
            guard kind == "postgres" else { return }
            try await shell("'\(projectRoot.filePath)/scripts/postgres' \(action) postgres", in: scratch.url)
        }
    }

    #if Postgres
        static let kinds = ["sqlite", "postgres"]
    #else
        static let kinds = ["sqlite"]
    #endif

    let signer: SoftwareKey
    let key: RegisteredKey
    let verifier: AttestationVerifier

    init() throws {
        signer = try SoftwareKey()
        let app = "it's \"app\"; --\0"
        key = try RegisteredKey(
            appID: app, publicKey: signer.publicKey, format: "tpm", registered: Date(timeIntervalSince1970: 1000),
            counter: 0, isRevoked: false)
        verifier = AttestationVerifier(appID: app, roots: try TrustedRoots())
    }

    private func withRegistry(_ kind: String, _ body: (SQLRegistry, Place) async throws -> Void) async throws {
        let place = Place(kind: kind, scratch: try Scratch())
        chmod(place.scratch.url.filePath, 0o711)
        try await place.server("start")
        await #expect(throws: Never.self) {
            let registry = try #require(try await concurrently(4) { _ in try await place.open() }.first)
            try await registry.add(key, using: registry.makeChallenge(), at: Date())
            try await body(registry, place)
        }
        try await place.server("stop")
    }

    private func check(
        _ counter: UInt32, _ challenge: String, in registry: some AttestationRegistry, clientData: Data? = nil,
        window: Int = 0
    )
        async throws
    {
        let verifier = AttestationVerifier(
            appID: key.appID, roots: try TrustedRoots(), policy: .init(replayWindow: window))
        let (data, clientData) = (
            try AuthenticatorData.assertion(appID: key.appID, counter: counter), clientData ?? "{\(challenge)}".utf8Data
        )
        let signature = try signer.signature(for: Hash.sha256.digest(data + clientData.clientDataHash))
        let assertion = CBOR.map(["signature": .bytes(signature.derRepresentation), "authenticatorData": .bytes(data)])
            .encoded
        try await verifier.check(
            assertion: assertion, clientData: clientData, challenge: challenge, keyID: key.keyID, in: registry)
    }

    @Test func anAdmissionIsListedAsItWasGiven() async throws {
        try await withRegistry("sqlite") { registry, place in
            let authority = try AttestationAuthority.create(at: place.scratch["authority"], trusting: TrustedRoots())
            let admission = AttestationAuthority.Admission(names: [
                try AlternativeName("web.example"), try AlternativeName("IP:2001:db8::1"),
            ])
            try await authority.admit(hostID: Data(count: 32).hex, with: admission, in: registry, unseen: true)
            #expect(try await authority.hosts(in: registry).map(\.admission) == [admission])
        }
    }

    @Test func aRegistryThatWrapsAnotherStillBarsAKeyThatMayBeARevokedHosts() async throws {
        struct Wrapper: AttestationRegistry {
            let base: any AttestationRegistry

            func add(challenge: String, expiring: Date) async throws {
                try await base.add(challenge: challenge, expiring: expiring)
            }
            func add(_ key: RegisteredKey, using challenge: String, at now: Date) async throws {
                try await base.add(key, using: challenge, at: now)
            }
            func accept(_ counter: UInt32, of key: RegisteredKey, window: Int, using challenge: String, at now: Date)
                async throws
            {
                try await base.accept(counter, of: key, window: window, using: challenge, at: now)
            }
            func admitWithoutCounter(_ key: RegisteredKey, using challenge: String, at now: Date) async throws {
                try await base.admitWithoutCounter(key, using: challenge, at: now)
            }
            func key(id keyID: String, appID: String) async throws -> RegisteredKey? {
                try await base.key(id: keyID, appID: appID)
            }
            func keys() async throws -> [RegisteredKey] { try await base.keys() }
            func revoke(keyID: String) async throws { try await base.revoke(keyID: keyID) }
            func hasRevokedHost() async throws -> Bool { try await base.hasRevokedHost() }
        }
        try await withRegistry("sqlite") { registry, _ in
            let wrapper = Wrapper(base: registry)
            try await check(1, wrapper.makeChallenge(), in: wrapper)
            try await registry.revoke(hostID: Data(count: 32).hex, unseen: true)
            await expectError(.missingHostID) { try await check(2, wrapper.makeChallenge(), in: wrapper) }
        }
    }

    @Test(arguments: kinds) func eachRejectionHasItsReasonAndChangesNothing(kind: String) async throws {
        try await withRegistry(kind) { registry, _ in
            #expect(try await registry.keys() == [key])
            let (first, second) = (try await registry.makeChallenge(), try await registry.makeChallenge())
            try await check(5, first, in: registry)
            await expectError(.usedChallenge) { try await check(6, first, in: registry) }
            await expectError(.unknownChallenge) { try await check(6, "made up", in: registry) }
            await expectError(.expiredChallenge) {
                try await check(6, registry.makeChallenge(lifetime: .seconds(-1)), in: registry)
            }
            await expectError(.wrongClientData) { try await check(6, second, in: registry, clientData: message) }
            await expectError(.replayedAssertion) { try await check(5, second, in: registry) }
            await expectError(.alreadyExists) { try await registry.add(key, using: second, at: Date()) }
            try await check(6, second, in: registry)
            try await check(.max, registry.makeChallenge(), in: registry)
            #expect(try await registry.key(id: key.keyID, appID: "other") == nil)

            await expectError(.notFound) { try await registry.revoke(keyID: SoftwareKey().publicKey.keyID) }
            for _ in 0..<2 { try await registry.revoke(keyID: key.keyID) }
            await expectError(.revokedKey) { try await check(7, registry.makeChallenge(), in: registry) }
            var elsewhere = key
            elsewhere.appID = "other"
            await expectError(.revokedKey) {
                try await registry.add(elsewhere, using: registry.makeChallenge(), at: Date())
            }
            #expect(try await registry.keys().map { [$0.counter == .max, $0.isRevoked] } == [[true, true]])
        }
    }

    @Test(arguments: kinds) func aWebAuthnKeyMayKeepNoCounterUntilItHasOne(kind: String) async throws {
        try await withRegistry(kind) { registry, _ in
            func checkWebAuthn(_ counter: UInt32, _ challenge: String) async throws {
                let data = try Hash.sha256.digest(key.appID.utf8Data) + [5] + Data(bigEndian: counter)
                let signature = try signer.signature(for: data + challenge.utf8Data.clientDataHash).derRepresentation
                try await verifier.check(
                    assertion: CBOR.map(["signature": .bytes(signature), "authenticatorData": .bytes(data)]).encoded,
                    clientData: challenge.utf8Data, challenge: challenge, keyID: key.keyID, in: registry)
            }
            let first = try await registry.makeChallenge()
            await expectError(.replayedAssertion) { try await check(0, first, in: registry) }
            try await checkWebAuthn(0, first)
            await expectError(.usedChallenge) { try await checkWebAuthn(0, first) }
            try await checkWebAuthn(0, registry.makeChallenge())
            try await checkWebAuthn(3, registry.makeChallenge())
            await expectError(.replayedAssertion) { try await checkWebAuthn(0, registry.makeChallenge()) }
            try await registry.revoke(keyID: key.keyID)
            await expectError(.revokedKey) { try await checkWebAuthn(0, registry.makeChallenge()) }
        }
    }

    @Test func anAssertionTellsTheAppsDetailsWithoutARegistry() throws {
        let details = CBOR.map([
            "apple_bundle_version_01": "2.1", "apple_validation_category_01": .bytes(Data([4, 0, 0, 0])),
        ])
        let data = try AuthenticatorData.assertion(appID: key.appID, counter: 7) + details.encoded
        let signature = try signer.signature(for: Hash.sha256.digest(data + message.clientDataHash)).derRepresentation
        let found = try verifier.verify(
            assertion: CBOR.map(["signature": .bytes(signature), "authenticatorData": .bytes(data)]).encoded,
            clientDataHash: message.clientDataHash, from: key.publicKey, previousCounter: 6)
        #expect(found.counter == 7 && found.bundleVersion == "2.1" && found.validationCategory == 4)
    }

    @Test(.enabled(if: kinds.contains("postgres"))) func aCancelledCallStopsWaitingForPostgres() async throws {
        try await withRegistry("postgres") { registry, place in
            let psql = "psql -qAt -h $PWD/postgres -U postgres"
            let holding = Task {
                try await shellOutput(
                    "(echo 'BEGIN; LOCK hwkey_revocations;'; sleep 600) | \(psql)", in: place.scratch.url)
            }
            func waitForLock(granted: Bool) async throws -> Bool {
                let query =
                    "SELECT 1 FROM pg_locks WHERE relation = 'hwkey_revocations'::regclass AND granted = \(granted)"
                return try await eventually {
                    try await !shell("\(psql) -c \"\(query)\"", in: place.scratch.url).isEmpty
                }
            }
            try #require(await waitForLock(granted: true))
            let revoking = Task { try await registry.revoke(keyID: key.keyID) }
            try #require(await waitForLock(granted: false))
            revoking.cancel()
            await #expect(throws: CancellationError.self) { try await revoking.value }
            holding.cancel()
            _ = await holding.result
            #expect(try await registry.keys().map(\.isRevoked) == [false])
        }
    }

    @Test(arguments: kinds) func aWindowAcceptsEachSkippedCounterOnce(kind: String) async throws {
        try await withRegistry(kind) { registry, _ in
            let steps: [(counter: UInt32, window: Int, isAccepted: Bool)] = [
                (3, 0, true), (2, 0, false), (2, 8, true),
                (20, 8, true), (20, 8, false), (19, 0, false), (19, 8, true), (19, 8, false), (12, 8, true),
                (11, 8, false),
                (11, 16, true), (3, 1024, false), (22, 0, true), (22, 8, false), (21, 8, true), (18, 8, true),
                (0, 1024, false),
                (.max, 8, true), (.max - 1024, 1024, true), (.max - 1025, 1024, false), (17, 1024, false),
                (.max, 8, false),
            ]
            for step in steps {
                let result = try await outcome {
                    try await check(step.counter, registry.makeChallenge(), in: registry, window: step.window)
                }
                #expect(result == (step.isAccepted ? nil : .replayedAssertion), "\(step)")
            }
            let challenge = try await registry.makeChallenge()
            for window in [-1, 1025] {
                await expectError(.invalidInput) { try await check(.max - 1, challenge, in: registry, window: window) }
            }
            try await check(.max - 1, challenge, in: registry, window: 8)
            await expectError(.usedChallenge) { try await check(.max - 2, challenge, in: registry, window: 8) }
            try await check(.max - 2, registry.makeChallenge(), in: registry, window: 8)
            #expect(try await registry.keys().map(\.counter) == [.max])
        }
    }

    @Test(arguments: kinds) func of48CountersSentTwiceInAnyOrderEachIsAcceptedOnce(kind: String) async throws {
        try await withRegistry(kind) { registry, place in
            let servers = try await concurrently(8) { _ in try await place.open() }
            var generator = SeededGenerator()
            let counters = (Array(UInt32(1)...48) + Array(1...48)).shuffled(using: &generator)
            let results = try await concurrently(counters.count) { index in
                let challenge = try await registry.makeChallenge()
                return (
                    counters[index],
                    try await outcome {
                        try await check(counters[index], challenge, in: servers[index % 8], window: 64)
                    }
                )
            }
            #expect(results.filter { $0.1 == nil }.map(\.0).sorted() == Array(1...48))
            #expect(results.count { $0.1 == .replayedAssertion } == 48)
        }
    }

    @Test(arguments: kinds) func ofSixteenRacingVerifiersExactlyOneWins(kind: String) async throws {
        try await withRegistry(kind) { registry, place in
            let servers = try await concurrently(16) { _ in try await place.open() }
            for round in 0..<UInt32(4) {
                let shared = try await registry.makeChallenge()
                let oneChallenge = try await concurrently(16) { index in
                    try await outcome { try await check(round * 100 + UInt32(index) + 1, shared, in: servers[index]) }
                }
                #expect(oneChallenge.count { $0 == nil } == 1 && oneChallenge.count { $0 == .usedChallenge } == 15)
                let own = try await concurrently(16) { _ in try await registry.makeChallenge() }
                let oneCounter = try await concurrently(16) { index in
                    try await outcome { try await check(round * 100 + 50, own[index], in: servers[index]) }
                }
                #expect(oneCounter.count { $0 == nil } == 1 && oneCounter.count { $0 == .replayedAssertion } == 15)
            }
        }
    }

    @Test(arguments: kinds) func noKeySlipsPastItsHostsRevocation(kind: String) async throws {
        try await withRegistry(kind) { registry, place in
            for round in 1...10 {
                let host = Data(repeating: UInt8(round), count: 32).hex
                _ = try await concurrently(6) { index in
                    let own = try await place.open()
                    var key = try RegisteredKey(
                        appID: "app", publicKey: SoftwareKey().publicKey, format: "tpm", registered: Date(), counter: 0,
                        isRevoked: false)
                    key.hostID = host
                    let challenge = try await own.makeChallenge()
                    guard index != 3 else { return try await own.revoke(hostID: host, unseen: true) }
                    let failure = try await outcome { try await own.add(key, using: challenge, at: Date()) }
                    #expect(failure == nil || failure == .revokedHost)
                    return true
                }
            }
            #expect(try await registry.keys().filter { !$0.isRevoked } == [key])
        }
    }

    @Test(arguments: kinds) func aRestartIsSurvivedAndANewerVersionRefused(kind: String) async throws {
        try await withRegistry(kind) { registry, place in
            let challenge = try await registry.makeChallenge()
            for action in ["stop", "start"] { try await place.server(action) }
            try await check(1, challenge, in: registry)
            if kind == "postgres" {
                try await place.server("stop")
                await expectError(.storageFailure) { try await registry.keys() }
                try await place.server("start")
                #expect(try await registry.keys().first?.counter == 1)
                try await shell(
                    "psql -q -h $PWD/postgres -U postgres -c 'UPDATE hwkey_version SET version = 3'",
                    in: place.scratch.url)
                #expect(
                    await expectError(.invalidInput) { try await SQLRegistry.postgres("postgresql://u:hunter2@[x") }?
                        .message.contains("hunter2") == false)
            } else {
                try Database(path: place.scratch["registry"].filePath, timeout: .seconds(60)).execute(
                    "PRAGMA user_version = 3")
            }
            await expectError(.newerVersion) { try await place.open() }
        }
    }

    @Test func anOpenRegistryFollowsAFileThatIsReplaced() async throws {
        try await withRegistry("sqlite") { registry, place in
            try await shell("cp registry copy", in: place.scratch.url)
            try await SQLRegistry.sqlite(at: place.scratch["copy"]).revoke(keyID: key.keyID)
            try await shell("mv copy registry", in: place.scratch.url)
            #expect(try await registry.keys().map(\.isRevoked) == [true])
        }
    }
}
