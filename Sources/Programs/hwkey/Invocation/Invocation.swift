import FoundationEssentials
import HardwareKeys
import HardwareKeysEncoding
import HardwareKeysHome
import HardwareKeysProgram
import HardwareKeysSealedStorage
import HardwareKeysSystem
import HardwareKeysTPM2
import Synchronization

/// One run of a command: its arguments, and the files, keys and TPM that they name.
final class Invocation: Sendable {
    let home: Home
    /// Nil unless --timeout was given.
    let timeout: Duration?
    private let arguments: Arguments
    let hasUsedStandardInput = Atomic(false)
    private let givenPIN = Locked<PIN?>(nil)

    private let knownOwnerPassword = Locked<PIN?>(nil)

    init(_ arguments: Arguments) throws {
        self.arguments = arguments
        func option(_ option: Option) -> String? { arguments.options[option.name]?.first }
        timeout = try Self.number(option(.timeout), "--timeout", in: 1...86400).map(Duration.seconds)
        guard option(.home) != "" else { throw HardwareKeyError.usage("--home is empty. Name a folder.") }
        home = try Home(
            at: option(.home).map(URL.init(literalPath:)), tpm: option(.tpm), timeout: timeout)
        home.directTPM?.ownerPassword = { [weak self] in try await self?.ownerPassword() }
    }

    var operands: [String] { arguments.operands }
    /// The first operand. The parser has checked that it is there.
    var name: String { operand(0) ?? "" }

    func operand(_ index: Int) -> String? { operands.dropFirst(index).first }
    func values(of option: Option) -> [String] { arguments.options[option.name] ?? [] }
    func has(_ option: Option) -> Bool { !values(of: option).isEmpty }
    subscript(option: Option) -> String? { values(of: option).first }

    func number(_ option: Option, in range: ClosedRange<Int>) throws -> Int? {
        try Self.number(self[option], "--" + option.name, in: range)
    }

    static func number(_ text: String?, _ subject: String, in range: ClosedRange<Int>) throws -> Int? {
        guard let text else { return nil }
        guard let number = Int(text.trimmed), range.contains(number) else {
            throw HardwareKeyError.usage(
                "\(subject) must be a whole number from \(range.lowerBound) to the limit of \(range.upperBound).")
        }
        return number
    }

    /// The PIN in `--pin-file`, which may be a pipe that can be read only once.
    func pin() throws -> PIN? {
        try givenPIN.withLock { pin in
            pin = try pin ?? readPIN(.pinFile)
            return pin
        }
    }

    /// Asks at most once. Nil if there is no way to.
    func ownerPassword() async throws -> PIN? {
        var password = try knownOwnerPassword.withLock { $0 } ?? readPIN(.ownerPasswordFile)
        if password == nil {
            let unavailable = HardwareKeyError(.ownerPasswordRequired, "There is no way to ask.")
            password = try? await Console.askSecret("The TPM's owner password", unavailable: unavailable).map(
                PIN.init(bytes:))
        }
        knownOwnerPassword.withLock { $0 = password }
        return password
    }

    func readPIN(_ option: Option) throws -> PIN? {
        guard let path = self[option] else { return nil }
        let pin = try PIN(reading: try secretInput(path, "--\(option.name)"))
        if pin.hasSeveralLines, option.name != Option.newPINFile.name {
            Console.warn("--\(option.name) has more than one line, and all of them count. `head -n 1` gives the first.")
        }
        return pin
    }

    /// - Parameters:
    ///   - reusesPIN: Whether `--pin-file` also gives a new PIN.
    ///   - memory: Given by servers, which ask through SSH_ASKPASS when they can.
    func authentication(reusesPIN: Bool = true, remembering memory: Duration? = nil) throws -> AuthenticationContext {
        let pin = try pin()
        let newPIN = try readPIN(.newPINFile) ?? (reusesPIN ? pin : nil)
        let place: Console.Place = memory == nil ? .ownTerminal : .dialog(client: nil)
        return AuthenticationContext(
            pin: pin, remembering: memory ?? .zero,
            prompt: { request in
                if request.isNew, let newPIN { return newPIN }
                return try await PINEntry.ask(request, at: place)
            }, approver: Environment.approver(command: self[.approverCommand])
        ).using(
            PINEntry.securityKey(askedAt: place, timeout: timeout),
            rememberingTouches: .seconds(try number(.rememberTouch, in: 0...86400) ?? 0))
    }

    /// The home, with PINs and approvals as the options and the terminal give them.
    var interactiveHome: Home {
        get throws { home.authenticated(by: try authentication()) }
    }

    /// The key that is about to be used: by default the one that the first operand names.
    func key(named name: String? = nil) async throws -> HardwareKey {
        try HardwareKey(try await storedKey(named: name))
    }

    func signingKey() async throws -> HardwareSigningKey { try HardwareSigningKey(try await storedKey()) }

    func storedKey(named name: String? = nil) async throws -> StoredKey {
        let key = try await interactiveHome.keys.requiredStoredKey(named: name ?? self.name)
        warnOfUnusedCredentials(for: key.accessControl, of: key.label, remedy: "create a key with")
        return key
    }

    /// PUBLIC: a file, a key's name, or the key itself.
    func publicKey(_ word: String) async throws -> P256PublicKey {
        try await publicKey(word, parse: P256PublicKey.init(parsing:))
    }

    func publicKey<Key: Equatable>(_ word: String, parse: (Data) throws -> Key) async throws -> Key {
        try await home.publicKey(meantBy: word, parse: parse) { try contents(word, "The public key file") }
    }

    func vault() async throws -> Vault { try await warningOfUnusedCredentials(try await vaultToRebind()) }

    /// For commands in which the options may be for the vault's new conditions.
    func vaultToRebind() async throws -> Vault { try await home.requiredVault { try authentication() } }

    func existingVault() async throws -> Vault? {
        guard let vault = try await home.existingVault(authenticatedBy: { try authentication() }) else { return nil }
        return try await warningOfUnusedCredentials(vault)
    }

    /// For storing something.
    func vaultCreatedIfMissing() async throws -> Vault {
        let (vault, isNew) = try await interactiveHome.vault(
            ifMissingCreatingWith: {
                let access = try await accessControl()
                try refuseUnusedCredentials(for: access, of: "vault", remedy: "run `hwkey vault create` with")
                return access
            }, recovery: try recoveryPlan(forNewVault: true))
        if isNew { try await announceCreation(of: vault) }
        try refuseUnusedCredentials(for: try await vault.status().accessControl, of: "vault", remedy: Self.vaultRemedy)
        return vault
    }

    private static let vaultRemedy = "run `hwkey vault rotate` with"

    /// The options for a credential that `access` does not ask for, with the option that would make it ask.
    private func unusedCredentials(for access: AccessControl) -> [(option: Option, noun: String, condition: Option)] {
        (has(.pinFile) && !access.requiresPIN ? [(.pinFile, "PIN", .pin)] : [])
            + (has(.approverCommand) && !access.has(.needsApprover) ? [(.approverCommand, "approver", .approver)] : [])
    }

    /// Whoever gives a PIN while storing something believes that it guards that.
    func refuseUnusedCredentials(for access: AccessControl, of subject: String, remedy: String) throws {
        guard let (option, noun, condition) = unusedCredentials(for: access).first else { return }
        throw HardwareKeyError(
            .weakerAccessControl,
            "The \(subject) has no \(noun), so --\(option.name) would guard nothing, and nothing was stored. Leave it out, or "
                + "\(remedy) --\(condition.name).")
    }

    private func warnOfUnusedCredentials(for access: AccessControl, of subject: String, remedy: String) {
        for (option, noun, condition) in unusedCredentials(for: access) {
            Console.warn(
                "--\(option.name) was not used, because the \(subject) has no \(noun). To have one, \(remedy) --\(condition.name)."
            )
        }
    }

    private func warningOfUnusedCredentials(_ vault: Vault) async throws -> Vault {
        guard has(.pinFile) || has(.approverCommand) else { return vault }
        warnOfUnusedCredentials(
            for: try await vault.status().accessControl, of: "vault", remedy: Self.vaultRemedy)
        return vault
    }
}
