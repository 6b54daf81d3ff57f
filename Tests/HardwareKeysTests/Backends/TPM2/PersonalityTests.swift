import Foundation
import HardwareKeys
import HardwareKeysAttestation
import HardwareKeysEncoding
import HardwareKeysSealedStorage
import HardwareKeysTPM2
import HardwareKeysTPM2Wire
import Testing

enum MainOperation: CaseIterable {
    case random, sign, agree, pin, bootState, approver, vault, attest, enrollWithP384, setUp

    func run(on tpm: TestTPM, _ fleet: Fleet) async throws {
        let (store, other) = (tpm.store, try SoftwareKey())
        func signs(_ key: HardwareKey) async throws {
            try key.publicKey.checkSignature(try await key.signature(for: message), for: message)
        }
        switch self {
        case .random: #expect(try await store.randomBytes(count: 100).count == 100)
        case .sign: try await signs(HardwareKey(in: store))
        case .agree: try await HardwareKey(in: store).exercise()
        case .pin: try await signs(HardwareKey(in: store, .pin, .pin("1")).changingPIN(to: PIN("2")))
        case .bootState:
            let access = try await tpm.access([.bootState, .bootAuthority], signer: other)
            try await signs(HardwareKey(in: store, access))
        case .approver:
            try await signs(HardwareKey(in: store, AccessControl(approver: other.publicKey), .approving(as: other)))
        case .vault:
            let storage = MemoryVaultStorage()
            let sealed = try await Vault.create(in: store, storage: storage).seal(message)
            #expect(try await Vault.open(in: store, storage: storage).unseal(sealed) == message)
        case .attest, .enrollWithP384:
            try await fleet.enroll(self == .attest ? .automatic : .p384)
            let attestation = try await fleet.host.attestKey(
                fleet.host.generateKey(), appID: "app", clientDataHash: fleet.hash)
            #expect(
                try fleet.verifier().verify(attestation: attestation, clientDataHash: fleet.hash).tpmModel == "swtpm")
        case .setUp:
            try await store.setUp()
            try await signs(HardwareKey(in: store))
        }
    }
}

struct PersonalityTests {
    @Test(arguments: Personality.all) func operationsWorkOrNameTheCause(personality: Personality) async throws {
        try await TestTPM.with(certificates: true) { tpm in
            let fleet = try await Fleet(tpm)
            try await personality.prepare(tpm)
            tpm.tap.filter = personality.filter()

            let diagnosis = try await tpm.store.diagnose()
            #expect(diagnosis.missing == personality.missing && diagnosis.kind == personality.kind)
            for operation in MainOperation.allCases {
                do {
                    try await operation.run(on: tpm, fleet)
                    #expect(personality.refusals[operation] == nil, "\(operation) worked")
                } catch let error as HardwareKeyError {
                    let words = personality.refusals[operation]
                    #expect(words.map(error.message.contains) == true, "\(operation): \(error)")
                    #expect(!error.message.contains("diagnose()"), "\(operation): \(error)")
                }
            }
            let selfTest = try await tpm.store.selfTest()
            let isFullyAble =
                Set(personality.refusals.keys).isSubset(of: [.setUp, .enrollWithP384])
                || diagnosis.endorsementCertificates.isEmpty
            #expect(selfTest.passed == isFullyAble, "\(selfTest.abilities)")
            #expect(try tpm.failedTries == 0)
        }
    }

    @Test func aVaultIsNotCalledUsableWithoutTheCommandThatUnlocksIt() async throws {
        try await TestTPM.with { tpm in
            let key = try await HardwareKey(in: tpm.store, usage: .agreement)
            tpm.tap.filter = try #require(Personality.all.first { $0.missing == ["TPM2_ECDH_ZGen"] }).filter()
            await expectError(.hardwareFailure, saying: "TPM2_ECDH_ZGen") { try await tpm.store.checkUsable(key) }
        }
    }

    @Test func aMissingCommandIsBlamedForWhatNeedsItAndNoMore() async throws {
        try await TestTPM.with { tpm in
            let key = try await HardwareHMACKey(in: tpm.store)
            let missing = [CommandCode.hmac, .hierarchyChangeAuth, .dictionaryAttackLockReset].map(\.rawValue)
            tpm.tap.filter = .editing(.commands) { missing.contains($0.number(at: 0) & 0xffff) ? nil : $0 }
            await expectError(.hardwareFailure, saying: "TPM2_HMAC") { try await key.checkUsable() }
            let advice = try await tpm.store.diagnose().advice.filter { $0.contains("lacks the command") }
            #expect(advice.count == 3 && !advice.contains { $0.contains("any use of a key") })
        }
    }

    @Test func anRSAKeyMayTakeLongerThanTheTimeout() async throws {
        try await TestTPM.with { tpm in
            tpm.tap.filter = Filter { command, askTPM in
                if case .rsa? = command.template?.key { sleep(3) }
                return try askTPM()
            }
            let store = TPM2KeyStore(tpm.location, timeout: .seconds(2))
            let pem = try await AttestationService(at: tpm.scratch["host"], store: store).endorsementPublicKey(.rsa2048)
            await store.close()
            #expect(
                try await pem.utf8Data == tpm.tools("tpm2_createek -Q -G rsa -c ek.ctx -u ek.pem -f pem; cat ek.pem"))
        }
    }

    @Test func memoryThatStaysUnavailableIsNamed() async throws {
        try await TestTPM.with { tpm in
            tpm.tap.filter = .refusing(with: 0x923) { $0.name == "EvictControl" }
            let store = TPM2KeyStore(tpm.location, timeout: .seconds(2))
            await expectError(.timedOut, saying: "permanent memory") { try await store.setUp() }
        }
    }
}
