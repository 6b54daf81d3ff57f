import CHardwareKeysPKCS11
import FoundationEssentials
import HardwareKeys
import HardwareKeysCrypto
import HardwareKeysEncoding
import HardwareKeysPKCS11
import HardwareKeysSystem

/// Offered keys as one program sees them: the shared ones, or one by itself.
package final class Token {
    private static let mostDerivedKeys = 4096

    /// Nil for the shared token.
    let ownLabel: String?
    package let mechanisms: [Mechanism]
    private let offers: OfferedKeys
    private var generation: Int?
    /// By their labels.
    private var keys: [Data: OfferedKey] = [:]
    private var objects: [UInt: TokenObject] = [:]
    /// The handles of all but derived keys, in the order in which searches give them.
    private var listed: [UInt] = []
    private var lastDerivedHandle: UInt = 1 << 31
    private var login = Login()
    private var keysThatWorked: Set<AnyPublicKey> = []

    init(ownLabel: String?, of offers: OfferedKeys, canDerive: Bool) {
        (self.ownLabel, self.offers) = (ownLabel, offers)
        mechanisms = Mechanism.all.filter { $0 != .ecdh1Derive || canDerive }
    }

    package var label: String { ownLabel ?? TokenName.sharedToken }
    package var model: String { ownKey.map { $0.key.publicKey.shape.name + " key" } ?? "Shared keys" }
    var isLoggedIn: Bool { login.isActive }
    var requiresPIN: Bool { ownKey?.key.accessControl.requiresPIN == true }
    var store: any HardwareKeyStore { offers.directory.store }
    /// Whether its key is listed in the shared token, and is here only for URIs that name this one.
    var isSecondPlace: Bool { ownKey?.name.isShared == true }
    private var ownKey: OfferedKey? { ownLabel == nil ? nil : keys.values.first }

    package var serialNumber: String {
        get throws {
            try Hash.sha256.digest(ownKey?.key.publicKey.stored ?? offers.directory.files.folder.utf8Data)
                .prefix(8).hex
        }
    }

    /// CKF_ values.
    package var flags: UInt {
        var flags = CKF_RNG | CKF_WRITE_PROTECTED | CKF_USER_PIN_INITIALIZED | CKF_TOKEN_INITIALIZED
        if requiresPIN { flags |= CKF_LOGIN_REQUIRED }
        if login.lastPINWasWrong { flags |= CKF_USER_PIN_COUNT_LOW }  // Tells GnuTLS not to repeat a stored PIN.
        return flags
    }

    /// The shared token stays even when it is empty, since many programs look for tokens only once.
    func isPresent() throws -> Bool {
        guard ownLabel != nil else { return true }
        try follow(ownKey)
        return ownKey != nil
    }

    // MARK: Objects

    func addDerivedKey(_ object: TokenObject) throws -> UInt {
        guard objects.values.count(where: { $0.kind == .secretKey }) < Self.mostDerivedKeys else {
            throw ReturnValue(CKR_DEVICE_MEMORY)
        }
        lastDerivedHandle += 1
        objects[lastDerivedHandle] = object
        return lastDerivedHandle
    }

    func remove(_ handle: UInt) { objects[handle] = nil }

    func object(_ handle: UInt) -> TokenObject? {
        guard let object = objects[handle], isLoggedIn || !object.needsLogin else { return nil }
        return object
    }

    func handles(matching template: Template) throws -> [UInt] {
        try follow(nil)
        let derived = objects.filter { $0.value.kind == .secretKey }.keys.sorted()
        let found = (listed + derived).filter {
            object($0)?.isFound(by: template, inSecondPlace: isSecondPlace) == true
        }
        // Asking for this very key shows that it is meant, and a server should learn of a wrong PIN while it starts.
        // OpenSSL's engine asks for all private keys of the token that it has chosen.
        if template.namesAnObject || template.asksOnlyForClass,
            let key = found.first(where: { objects[$0]?.kind == .privateKey }),
            case .given(_, let given, isAccepted: false) = login.state, !given.accessControl.has(.signed),
            !given.accessControl.requiresSecurityKey
        {
            try useKey(key, to: "log in through PKCS #11") { try await $0.stored.useOnRandomInput() }
        }
        return found
    }

    /// It follows from the object, and so is the same in every process. libp11 keeps handles across a fork, and would take
    /// a new key that had an old one's number for the old one.
    private func freeHandle(for object: TokenObject) throws -> UInt {
        let digest = try Hash.sha256.digest(
            try object.identity.reduce(Data()) { try $0 + ($1 ?? Data()).prefixed(by: UInt32.self) })
        var handle = 1 << 30 | UInt(try ByteReader.parse(digest.prefix(4)) { try $0.integer(UInt32.self) } >> 3)
        while let other = objects[handle], other.identity != object.identity { handle += 1 }
        return handle
    }

    /// Takes in what has changed in the files of one key, or of any. What is still there keeps its handle.
    private func follow(_ key: OfferedKey?) throws {
        if let key { offers.reread(ifChanged: key) } else { offers.reread() }
        guard generation != offers.generation else { return }
        let former = ownKey?.key.publicKey
        var present = offers.all.filter { offered in
            ownLabel.map { offered.name.ownToken?.utf8Data == $0.utf8Data } ?? offered.name.isShared
        }
        if ownLabel != nil { present = Array(present.prefix(1)) }
        keys = Dictionary(present.map { ($0.name.label.utf8Data, $0) }) { first, _ in first }
        if ownKey?.key.publicKey != former, former == nil || ownKey?.former?.publicKey != former { logOut() }

        (objects, listed) = (objects.filter { $0.value.kind == .secretKey }, [])
        for object in try present.flatMap({ try TokenObject.all(of: $0, mechanisms: mechanisms) }) {
            let handle = try freeHandle(for: object)
            if objects.updateValue(object, forKey: handle) == nil { listed.append(handle) }
        }
        generation = offers.generation
    }

    // MARK: Keys

    func logIn(with typed: some ContiguousBytes) throws {
        try login.begin(with: typed, for: requiresPIN ? ownKey?.key : nil)
    }

    func logOut() {
        login.end()
        objects = objects.filter { $0.value.kind != .secretKey || !$0.value.needsLogin }
    }

    /// Checks that `handle` is a private key, and can do this now.
    @discardableResult
    func checkKey(_ handle: UInt, for mechanism: Mechanism) throws -> KeyShape {
        guard let object = objects[handle], [.privateKey, .publicKey, .secretKey].contains(object.kind) else {
            throw ReturnValue(CKR_KEY_HANDLE_INVALID)
        }
        guard isLoggedIn || !object.needsLogin else { throw ReturnValue(CKR_USER_NOT_LOGGED_IN) }
        guard let shape = object.shape, object.attributes[mechanism == .ecdh1Derive ? CKA_DERIVE : CKA_SIGN] == .yes
        else {
            throw ReturnValue(CKR_KEY_FUNCTION_NOT_PERMITTED)
        }
        guard shape.isRSA == mechanism.isRSA else { throw ReturnValue(CKR_KEY_TYPE_INCONSISTENT) }
        return shape
    }

    /// - Parameter reason: For an approver. It completes "… in order to".
    func useKey<Value: Sendable>(
        _ handle: UInt, to reason: String, _ use: @escaping @Sendable (HardwareSigningKey) async throws -> Value
    ) throws -> Value {
        try follow(key(of: handle))
        let versions = key(of: handle).map { [$0.key, $0.former].compactMap(\.self) } ?? []
        guard let key = try versions.first(where: { try TokenObject.id(of: $0) == objects[handle]?.attributes[CKA_ID] })
        else {
            throw HardwareKeyError(
                .notFound, "A key of the token \(label.quoted) was removed or replaced. Reload the program.")
        }
        do {
            guard !requiresPIN else {
                return try login.use(key) { try Self.run(use, on: $0, to: reason, hasWorked: $1) }
            }
            // The file of an adopted key may deny a PIN that it has.
            let hasWorked = keysThatWorked.contains(key.publicKey)
            let context = key.stored.authentication.presenting(nil, sparingLastTry: !hasWorked)
            let value = try Self.run(use, on: key.authenticated(by: context), to: reason, hasWorked: hasWorked)
            keysThatWorked.insert(key.publicKey)
            return value
        } catch {
            // A program may use many keys, and its log must say which one failed.
            throw error.reworded { "Key \((key.stored.name ?? label).quoted): \($0)" }
        }
    }

    private func key(of handle: UInt) -> OfferedKey? { objects[handle]?.attributes[CKA_LABEL].flatMap { keys[$0] } }

    private static func run<Value: Sendable>(
        _ use: @escaping @Sendable (HardwareSigningKey) async throws -> Value, on key: HardwareSigningKey,
        to reason: String,
        hasWorked: Bool
    ) throws -> Value {
        try waitOffPool {
            let key = key.authenticated(by: key.stored.authentication, reason: reason)
            do {
                return try await use(key)
            } catch  where error.hardwareKeyCode == .hardwareUnavailable && hasWorked {
                // A store does not repeat what may have cost a try. This cannot have, and the TPM may just have restarted.
                return try await use(key)
            }
        }
    }
}
