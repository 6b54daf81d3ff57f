import CHardwareKeysPKCS11
import FoundationEssentials
import HardwareKeys

/// One program's login to a token.
///
/// Some programs give their one PIN to every token, so a PIN is only noted here. It is tried when its key is used.
struct Login {
    enum State {
        case out
        case withoutPIN
        /// The key is as it was at the login, which so outlasts a change of the PIN, as a smart card's does.
        case given(PIN, for: HardwareSigningKey, isAccepted: Bool)
    }

    private(set) var state = State.out
    /// A program repeats what its configuration says, and that must not cost a try each time.
    private var refused: (pin: PIN, wrappedKey: Data)?

    var isActive: Bool { if case .out = state { false } else { true } }
    var lastPINWasWrong: Bool { refused != nil }

    /// - Parameter key: Nil if no key of the token has a PIN.
    mutating func begin(with typed: some ContiguousBytes, for key: HardwareSigningKey?) throws {
        guard !isActive else { throw ReturnValue(CKR_USER_ALREADY_LOGGED_IN) }
        guard let key else {
            state = .withoutPIN
            return
        }
        // OpenSSL's engine passes on a `pin-source` file with its line ending.
        guard let pin = try? PIN(fileContents: typed.withUnsafeBytes { Data($0) }),
            refused?.pin != pin || refused?.wrappedKey != key.dataRepresentation
        else { throw ReturnValue(CKR_PIN_INCORRECT) }
        state = .given(pin, for: key, isAccepted: false)
    }

    mutating func end() { state = .out }

    /// Spends at most one try, and never the last. A wrong PIN ends the login.
    ///
    /// - Parameter wanted: The key of the login, or one that it has replaced or been replaced by. They have the same PIN.
    mutating func use<Value>(
        _ wanted: HardwareSigningKey, _ use: (HardwareSigningKey, _ isAccepted: Bool) throws -> Value
    ) throws
        -> Value
    {
        guard case .given(let pin, let known, let wasAccepted) = state else {
            throw ReturnValue(CKR_USER_NOT_LOGGED_IN)
        }
        let (key, isAccepted) = known.publicKey == wanted.publicKey ? (known, wasAccepted) : (wanted, false)
        let context = key.stored.authentication.presenting(pin, sparingLastTry: !isAccepted)
        if isAccepted { context.learn(pin, of: key.dataRepresentation) }
        do {
            let value = try use(key.authenticated(by: context), isAccepted)
            (state, refused) = (.given(pin, for: key, isAccepted: true), nil)
            return value
        } catch  where error.hardwareKeyCode == .wrongPIN {
            (state, refused) = (.out, (pin, key.dataRepresentation))
            throw error
        }
    }
}
