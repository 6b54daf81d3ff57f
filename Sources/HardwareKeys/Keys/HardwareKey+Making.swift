import FoundationEssentials
import HardwareKeysEncoding

extension HardwareKey {
    package static func create(
        in store: any HardwareKeyStore, _ options: KeyOptions, name: String?, authentication: AuthenticationContext,
        pin: PIN? = nil
    ) async throws -> (key: HardwareKey, pin: PIN?) {
        try await store.observing("createKey", keyName: name) {
            try await make(in: store, options, name: name, authentication: authentication, pin: pin)
        }
    }

    private static func make(
        in store: any HardwareKeyStore, _ options: KeyOptions, name: String?, authentication: AuthenticationContext,
        pin givenPIN: PIN?
    ) async throws -> (key: HardwareKey, pin: PIN?) {
        _ = try options.usage.isOfHMACKey ? options.checkedForHMACKey() : options.checkedForP256Key()
        try store.checkCanKeep(options)
        try Task.checkCancellation()
        var pin = options.accessControl.requiresPIN ? givenPIN : nil
        if options.accessControl.requiresPIN, pin == nil {
            try await store.checkAvailability()  // Nobody should choose a PIN in vain.
            pin = try await authentication.newPIN(forKeyNamed: name, publicKey: nil)
        }
        let wrapped = try await store.createKey(KeyCreationRequest(options: options, pin: pin))
        var key = try HardwareKey(ofAnyKind: wrapped, in: store, authentication: authentication)
        guard key.attributes.options == options else {
            throw HardwareKeyError(.hardwareFailure, "The store made a key with other options than were asked for.")
        }
        key.name = name
        if let pin { authentication.learn(pin, of: wrapped) }
        return (key, pin)
    }
}

extension KeyOptions {
    func checkedForP256Key() throws -> KeyOptions {
        guard usage.isOfP256Key else { throw Self.notOfP256Key }
        return self
    }

    func checkedForHMACKey() throws -> KeyOptions {
        guard usage.isOfHMACKey else {
            throw HardwareKeyError(.invalidInput, "An HMAC key needs one usage: authentication or derivation.")
        }
        return self
    }

    private static let notOfP256Key = HardwareKeyError(
        .invalidInput, "A P-256 key needs a usage: signing, agreement or both.")
}

extension HardwareKeyStore {
    package func checkCanKeep(_ options: KeyOptions) throws {
        let missing = options.accessControl.conditions.subtracting(supportedConditions)
        guard missing.isEmpty else {
            throw HardwareKeyError(.unsupported, "This store cannot enforce \(missing.summary), so no key was made.")
        }
        guard !options.usage.isOfHMACKey || self is any HMACKeyStore else { throw HardwareKeyError.noHMACKeys }
    }
}
