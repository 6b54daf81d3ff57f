import CHardwareKeysPKCS11
package import FoundationEssentials
package import HardwareKeys
import HardwareKeysEncoding
import HardwareKeysSystem

/// One of a program's sessions with a token. Each has a search and a signature of its own under way; the login is shared.
package final class Session {
    package let slot: Slot
    package let isReadWrite: Bool
    var signing: Signing?
    /// The keys that it has derived, which end with it.
    var ownObjects: Set<UInt> = []
    private var found: ArraySlice<UInt>?
    private let log: Log

    init(in slot: Slot, flags: UInt, log: @escaping Log) {
        (self.slot, self.log) = (slot, log)
        isReadWrite = flags & CKF_RW_SESSION != 0
    }

    var token: Token { slot.token }
    package var flags: UInt { CKF_SERIAL_SESSION | (isReadWrite ? CKF_RW_SESSION : 0) }

    /// A CKS_ value.
    package var state: UInt {
        switch (isReadWrite, token.isLoggedIn) {
        case (false, false): CKS_RO_PUBLIC_SESSION
        case (false, true): CKS_RO_USER_FUNCTIONS
        case (true, false): CKS_RW_PUBLIC_SESSION
        case (true, true): CKS_RW_USER_FUNCTIONS
        }
    }

    package func logIn(as userType: UInt, with pin: UnsafeRawBufferPointer) throws {
        guard userType != CKU_CONTEXT_SPECIFIC else { throw ReturnValue(CKR_OPERATION_NOT_INITIALIZED) }
        guard userType == CKU_USER else { throw ReturnValue(CKR_USER_TYPE_INVALID) }
        try token.logIn(with: pin)
        // Whoever gives a PIN believes that one protects the key.
        if !token.requiresPIN, !pin.isEmpty {
            log("The token \(token.label.quoted) has no PIN, so the one given was not used.")
        }
    }

    package func logOut() throws {
        guard token.isLoggedIn else { throw ReturnValue(CKR_USER_NOT_LOGGED_IN) }
        token.logOut()
    }

    package func beginSearch(for template: Template) throws {
        guard found == nil else { throw ReturnValue(CKR_OPERATION_ACTIVE) }
        found = try token.handles(matching: template)[...]
    }

    package func nextFound(atMost count: Int) throws -> [UInt] {
        guard let rest = found else { throw ReturnValue(CKR_OPERATION_NOT_INITIALIZED) }
        found = rest.dropFirst(count)
        return Array(rest.prefix(count))
    }

    package func endSearch() throws {
        guard found.take() != nil else { throw ReturnValue(CKR_OPERATION_NOT_INITIALIZED) }
    }

    package func values(of attributes: [Attribute], in handle: UInt) throws -> [Result<SecretBytes, ReturnValue>] {
        attributes.map(try object(handle).value)
    }

    package func size(of handle: UInt) throws -> Int {
        try object(handle).attributes.values.reduce(0) { $0 + $1.count }
    }

    package func destroy(_ handle: UInt) throws {
        guard try object(handle).kind == .secretKey else { throw ReturnValue(CKR_TOKEN_WRITE_PROTECTED) }
        token.remove(handle)
        ownObjects.remove(handle)
    }

    package func randomBytes(count: Int) throws -> Data {
        try Limit.checkRandomCount(count)
        return try waitOffPool { [store = token.store] in try await store.randomBytes(count: count) }
    }

    func destroyOwnObjects() { ownObjects.forEach(token.remove) }

    private func object(_ handle: UInt) throws -> TokenObject {
        guard let object = token.object(handle) else { throw ReturnValue(CKR_OBJECT_HANDLE_INVALID) }
        return object
    }
}
