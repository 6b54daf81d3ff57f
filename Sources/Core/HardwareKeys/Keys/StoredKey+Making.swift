package import FoundationEssentials
import HardwareKeysCrypto
import HardwareKeysEncoding

extension StoredKey {
    /// A new key, and how to use it once without asking for anything again.
    package struct Made: Sendable {
        package let key: StoredKey
        /// With any security key's secret in it.
        package let combinedPIN: PIN?
    }

    /// - Parameters:
    ///   - existing: Nil to have the hardware make the secret.
    ///   - maker: Takes the place of the store's `createKey`.
    package static func create(
        in store: any HardwareKeyStore, _ options: KeyOptions, from existing: ExistingKey? = nil, name: String?,
        authentication: AuthenticationContext, pin givenPIN: PIN? = nil,
        maker: ((KeyOptions, PIN?) async throws -> Data)? = nil
    ) async throws -> Made {
        try await store.observing(existing == nil ? "createKey" : "importKey", keyName: name) {
            try options.check(for: existing)
            try store.checkCanKeep(options)
            let make = try maker ?? store.maker(of: existing)
            try Task.checkCancellation()
            var options = options
            if !authentication.terms.relaysApprovals {
                options.accessControl = try await options.accessControl.prepared(forKeyNamed: name, in: store)
            }
            let secrets = try await authentication.secrets(forNew: &options.accessControl, named: name, given: givenPIN)
            {
                try await store.checkAvailability()  // Nobody should be asked in vain.
            }
            var key = try StoredKey(
                try await make(options, secrets.combined), in: store, authentication: authentication)
            try key.checkIsAsAsked(options, existing)
            key.name = name
            if let pin = secrets.pin { authentication.learn(pin, of: key.dataRepresentation) }
            return Made(key: key, combinedPIN: secrets.combined)
        }
    }

    package static func accept(
        _ parcel: Data, for recipient: Data = Data(), into store: any HardwareKeyStore, name: String?,
        authentication: AuthenticationContext
    ) async throws -> StoredKey {
        let wrapped = try await store.run(.acceptParcel, (parcel, recipient), keyName: name)
        var key = try StoredKey(wrapped, in: store, authentication: authentication)
        key.name = name
        return key
    }

    private func checkIsAsAsked(_ options: KeyOptions, _ existing: ExistingKey?) throws {
        let hasRightOrigin = origin == (existing == nil ? .generated : .imported)
        let hasRightPublicKey = existing == nil || existing?.anyPublicKey == publicKey
        guard attributes.options.encoded == options.encoded, hasRightOrigin, hasRightPublicKey else {
            throw HardwareKeyError(.hardwareFailure, "The store made a key with other options than were asked for.")
        }
    }
}

extension AccessControl {
    fileprivate func prepared(forKeyNamed name: String?, in store: any HardwareKeyStore) async throws -> Self {
        var prepared: [Condition] = []
        for condition in all { prepared.append(try await condition.prepared(forKeyNamed: name, in: store)) }
        return Self(all: prepared)
    }
}

extension AuthenticationContext {
    /// Also records in `access` how to get the security key's secret again.
    fileprivate func secrets(
        forNew access: inout AccessControl, named name: String?, given: PIN?, beforeAsking: () async throws -> Void
    ) async throws -> (pin: PIN?, combined: PIN?) {
        if terms.presentsCombinedPIN, access.has(.secret), given != nil { return (nil, given) }
        var pin = access.requiresPIN ? given : nil
        let asksForPIN = access.requiresPIN && pin == nil
        if asksForPIN || access.requiresSecurityKey { try await beforeAsking() }
        if asksForPIN { pin = try await newPIN(forKeyNamed: name) }
        pin = try pin?.checkedAsNew()
        guard access.requiresSecurityKey else { return (pin, pin) }
        let purpose = "protect \(name.map { "the key \($0.quoted)" } ?? "a new key")"
        let (secret, stored) = try await touch(since: questions.round) { try await $0.enroll(to: purpose) }
        access.securityKeyCredential = stored
        return (pin, try secret.combined(with: pin))
    }
}

extension HardwareKeyStore {
    package func checkCanKeep(_ options: KeyOptions) throws {
        let missing = options.accessControl.conditions.subtracting(supportedConditions)
        guard missing.isEmpty else {
            throw HardwareKeyError(.unsupported, "This store cannot enforce \(missing.summary), so no key was made.")
        }
        try options.accessControl.bootState?.checkBindsSomething()
        if options.algorithm.isAdditional { try operations.require(.signAny) }
        if options.algorithm == .hmac { try operations.require(.hmac) }
        if options.algorithm == .sealed { try operations.require(.unseal) }
    }

    fileprivate func maker(of existing: ExistingKey?) throws -> (KeyOptions, PIN?) async throws -> Data {
        guard let existing else { return { try await perform(.createKey, KeyCreationRequest(options: $0, pin: $1)) } }
        try operations.require(.importKey)
        return { try await perform(.importKey, KeyImportRequest(secret: existing.secret, options: $0, pin: $1)) }
    }
}

extension KeyOptions {
    package func check(for existing: ExistingKey?) throws {
        if let existing, existing.algorithm != algorithm {
            throw HardwareKeyError(
                .invalidInput,
                "The key to import is \(existing.algorithm.noun), and \(algorithm.noun) was asked for. Give one that fits."
            )
        }
        try algorithm.check(usage)
    }
}
