package import FoundationEssentials
import HardwareKeysCrypto
import HardwareKeysEncoding
import HardwareKeysSystem

/// A key of any algorithm: its wrapped form, its store, and where its PIN comes from.
///
/// It checks each request before the store sees it. `HardwareKey` and `HardwareHMACKey` are typed views of it.
package struct StoredKey: Sendable {
    package let dataRepresentation: Data
    package var name: String?
    package let store: any HardwareKeyStore
    package let attributes: KeyAttributes
    package private(set) var authentication: AuthenticationContext
    private var reason: String?

    package init(
        _ dataRepresentation: Data, in store: any HardwareKeyStore,
        authentication: AuthenticationContext = .automatic
    ) throws {
        try Limit.check(dataRepresentation.count, atMost: Limit.smallFile, "The key")
        self.dataRepresentation = Data(dataRepresentation)
        self.store = store
        self.authentication = authentication
        attributes = try store.attributes(ofWrappedKey: self.dataRepresentation)
    }

    package var algorithm: KeyAlgorithm { attributes.options.algorithm }
    package var publicKey: AnyPublicKey? { attributes.anyPublicKey }
    package var usage: KeyUsage { attributes.options.usage }
    package var accessControl: AccessControl { attributes.options.accessControl }
    package var origin: KeyOrigin { attributes.origin }

    /// "key" and its name if it has one, for messages.
    package var label: String { name.map { "key \($0.quoted)" } ?? "key" }

    package func authenticated(by context: AuthenticationContext, reason: String? = nil) -> StoredKey {
        var key = self
        (key.authentication, key.reason) = (context, reason)
        return key
    }

    /// - Parameter action: Completes "… in order to" in prompts.
    package func authorized<Input, Output>(
        _ operation: StoreOperation<Input, Output>, to action: String, _ input: (Authorization) -> Input
    ) async throws -> Output {
        try await withAuthorization(named: operation.name, to: action) { try await store.perform(operation, input($0)) }
    }

    func withAuthorization<Value>(
        named operation: String, to action: String, _ body: (Authorization) async throws -> Value
    ) async throws -> Value {
        try await store.observing(operation, keyName: name) {
            try Task.checkCancellation()
            let authorization = Authorization(for: self, reason: reason ?? action)
            defer { authorization.finish() }
            guard accessControl.has(.asksSomeone) else { return try await body(authorization) }
            // Such a key's uses take turns. One that has the turn must not need the pool, which synchronous uses may fill.
            return try await withTaskExecutorPreference(OffPoolExecutor.shared) { try await body(authorization) }
        }
    }

    package func require(_ needed: KeyUsage) throws {
        guard !usage.contains(needed) else { return }
        let wanted: [KeyUsage: String] = [
            .signing: "sign", .agreement: "decrypt or agree on secrets", .mac: "make authentication codes",
            .derivation: "derive keys from labels",
        ]
        throw HardwareKeyError(
            .usageNotPermitted,
            "The \(label) was made for \(usage) only and cannot \(wanted[needed] ?? "do that"). Use or create a key that can."
        )
    }

    package func require(_ needed: KeyAlgorithm) throws {
        guard algorithm != needed else { return }
        throw HardwareKeyError(.usageNotPermitted, "The \(label) is \(algorithm.noun). Use or create \(needed.noun).")
    }

    package func require(_ needed: KeyOrigin) throws {
        guard origin != needed else { return }
        throw HardwareKeyError(
            .weakerAccessControl,
            "The \(label) was \(origin) and not \(needed), so it was not used. Check who put it there.")
    }
}

extension StoredKey: Hashable {
    package static func == (left: Self, right: Self) -> Bool { left.dataRepresentation == right.dataRepresentation }
    package func hash(into hasher: inout Hasher) { hasher.combine(attributes.identity) }
}
