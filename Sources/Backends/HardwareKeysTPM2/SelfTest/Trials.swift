import FoundationEssentials
import HardwareKeys
import HardwareKeysCrypto
import HardwareKeysEncoding
import HardwareKeysProvenance
import HardwareKeysTPM2Wire

/// One ability, tried out. A failure is thrown.
struct Trial {
    let name: String
    let run: () async throws -> TPM2SelfTest.Ability

    init(_ name: String, reporting run: @escaping () async throws -> TPM2SelfTest.Ability) {
        self.name = name
        self.run = run
    }

    init(_ name: String, _ body: @escaping () async throws -> Void) {
        self.init(
            name,
            reporting: {
                try await body()
                return .init(name: name, result: "pass", detail: nil)
            })
    }
}

/// The steps of the self-test. Signatures need no check here: the store verifies each one.
struct Trials {
    private static let message = "hwkey selftest".utf8Data
    private static let registers: Set = [0, 7]

    let store: TPM2KeyStore

    var all: [Trial] {
        [
            Trial("random bytes", randomBytes), Trial("sign", sign), Trial("key agreement", agree), Trial("PIN", pin),
            Trial("change PIN", changePIN), Trial("boot state", bootState), Trial("boot authority", bootAuthority),
            Trial("approver", approver), Trial("endorsement certificate", reporting: endorsementCertificate),
            Trial("enroll", enroll), Trial("attest", attest), Trial("HMAC", hmac),
            Trial("import", reporting: importKey),
        ]
    }

    private func randomBytes() async throws {
        let (first, second) = (try await store.randomBytes(count: 32), try await store.randomBytes(count: 32))
        try require(first != second, "The TPM gave the same random bytes twice.")
    }

    private func sign() async throws {
        let key = try await makeKey()
        for _ in 0..<5 { _ = try await key.signature(for: Self.message) }
    }

    private func agree() async throws {
        let (key, peer) = (try await makeKey(), try SoftwareKey())
        for _ in 0..<5 {
            let secret = try await key.sharedSecret(with: peer.publicKey).buffer
            try require(try secret == peer.sharedSecret(with: key.publicKey), "The TPM agreed on a wrong secret.")
        }
    }

    private func hmac() async throws {
        let key = try await HardwareHMACKey(in: store)
        // One command, and a sequence of them.
        for message in [Self.message, Data(count: 3000)] {
            let code = try await key.authenticationCode(for: message)
            try require(
                try await key.isValidAuthenticationCode(code, for: message), "The TPM gave two different codes.")
        }
    }

    private func importKey() async throws -> TPM2SelfTest.Ability {
        let (secret, message) = (try SecretBuffer.random(count: 64), Data(count: 3000))
        do {
            let key = try await HardwareKey(importing: ExistingKey(SoftwareKey()), into: store)
            _ = try await key.signature(for: Self.message)
        } catch let error as HardwareKeyError where error.code == .ownerPasswordRequired {
            return .init(name: "import", result: "skipped", detail: error.explanation)
        }
        let key = try await HardwareHMACKey(importing: ExistingKey(hmacKey: secret), into: store)
        let isRight = try await key.isValidAuthenticationCode(Hash.sha256.hmac(message, key: secret), for: message)
        try require(isRight, "The TPM gave a wrong code.")
        return .init(name: "import", result: "pass", detail: nil)
    }

    private func pin() async throws {
        let key = try await makeKey(.pin)
        _ = try await key.signature(for: Self.message)
        try await requireRefusal(.wrongPIN, of: key.authenticated(by: .init(pin: try PIN("wrong"))), "a wrong PIN")
    }

    private func changePIN() async throws {
        let changed = try await makeKey(.pin).changingPIN(to: try PIN("another long PIN"))
        _ = try await changed.authenticated(by: .init(pin: try PIN("another long PIN"))).signature(for: Self.message)
    }

    private func bootState() async throws {
        let present = try await store.bootState(of: Self.registers)
        _ = try await makeKey(AccessControl(requiresPIN: true, bootState: present)).signature(for: Self.message)
        let other = try BootState(registers: present.registers.mapValues { try Hash.sha256.digest($0) })
        try await requireRefusal(
            .bootStateMismatch, of: try await makeKey(AccessControl(bootState: other)), "another boot state")
    }

    private func bootAuthority() async throws {
        let authority = try SoftwareKey()
        let approval = try BootApproval(
            of: try await store.bootState(of: Self.registers), byPrivateKeyPEM: try authority.pemRepresentation)
        let context = AuthenticationContext(.nonInteractive, bootApprovals: [try approval.dataRepresentation])
        let key = try await makeKey(AccessControl(bootAuthority: authority.publicKey))
        _ = try await key.authenticated(by: context).signature(for: Self.message)
    }

    private func approver() async throws {
        let approver = try SoftwareKey()
        let context = AuthenticationContext(approver: { try approver.signature(for: $0.challenge) })
        let key = try await makeKey(AccessControl(approver: approver.publicKey))
        _ = try await key.authenticated(by: context).signature(for: Self.message)
    }

    private func endorsementCertificate() async throws -> TPM2SelfTest.Ability {
        let name = "endorsement certificate"
        let holdsNone = try await store.tpm.run(repeating: .safe) { try EndorsementArea($0).certifiedProfiles.isEmpty }
        if holdsNone {
            return .init(name: name, result: "skipped", detail: "The TPM holds none.")
        }
        let found = try await store.tpm.run(repeating: .safe) {
            try EndorsementSearch.run(in: $0, for: nil, given: nil)
        }
        let keys = try ([found.publicArea] + found.alternatives).map(PublicArea.init(parsing:))
        let certified = try Certificate.readableEncodings(in: found.certificate).first.flatMap(
            Certificate.init(toleratingPaddedSerial:))
        guard try certified?.publicKey?.hasSamePublicKey(as: keys[0].openSSLKey) == true else {
            return .init(
                name: name, result: "fail",
                detail: Explanation((["None fits a key of this TPM."] + found.warnings).joined(separator: " ")))
        }
        let kinds = keys.map(\.key.kind).joined(separator: ", ") + "."
        return .init(name: name, result: "pass", detail: Explanation(([kinds] + found.warnings).joined(separator: " ")))
    }

    private func enroll() async throws {
        // A key of the low range takes no password, so that none can be wrong.
        let endorsementKey = try await store.tpm.run(repeating: .safe) { workspace in
            try EndorsementArea(workspace).withKey(.p256, where: { !$0.attributes.contains(.userWithAuth) }, { $1 })
        }
        guard let endorsementKey else {
            throw HardwareKeyError.badResponse("the endorsement key is not the one asked for")
        }
        let (attestationKey, secret) = (try await store.createAttestationKey(), try SecretBuffer.random(count: 32))
        let credential = try Credential(
            secret: secret, forKeyNamed: try PublicArea(parsing: attestationKey.publicArea).name,
            endorsementKey: endorsementKey)
        let opened = try await store.activate(
            attestationKey: attestationKey.wrapped, credential: credential.blob,
            encryptedSeed: credential.encryptedSeed,
            endorsementKey: try endorsementKey.encoded)
        try require(opened.buffer == secret, "The TPM opened a credential wrongly.")
    }

    private func attest() async throws {
        let (key, attestationKey) = (try await makeKey(), try await store.createAttestationKey())
        _ = try await key.stored.certification(
            by: attestationKey.wrapped, qualifyingData: Hash.sha256.digest(Self.message))
    }

    /// A key whose wrong PINs the TPM does not count, so that not even a faulty chip can cost a try.
    private func makeKey(_ access: AccessControl = .unrestricted) async throws -> HardwareKey {
        let pin = access.requiresPIN ? try PIN("right") : nil
        let wrapped = try await store.tpm.run(repeating: .safe) { workspace in
            var template = try PublicArea.template(for: KeyOptions(accessControl: access))
            template.attributes.insert(.noDA)
            return try workspace.create(template, accessControl: access, pin: pin, isAdopted: access.requiresPIN)
                .encoded
        }
        return try HardwareKey(dataRepresentation: wrapped, in: store, authentication: AuthenticationContext(pin: pin))
    }

    /// Only the TPM's own refusal counts.
    private func requireRefusal(_ code: HardwareKeyError.Code, of key: HardwareKey, _ attempt: String) async throws {
        do {
            _ = try await key.signature(for: Self.message)
        } catch let error as HardwareKeyError where error.code == code && error.backendStatus != nil {
            return
        }
        throw HardwareKeyError(.hardwareFailure, "The TPM accepted \(attempt).")
    }

    private func require(_ condition: Bool, _ failure: String) throws {
        guard condition else { throw HardwareKeyError(.hardwareFailure, failure) }
    }
}
