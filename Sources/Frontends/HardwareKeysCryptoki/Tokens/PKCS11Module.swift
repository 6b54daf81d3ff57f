import CHardwareKeysPKCS11
import FoundationEssentials
package import HardwareKeys
import HardwareKeysCrypto
import HardwareKeysEncoding
import HardwareKeysPKCS11

/// All that one program has between C_Initialize and C_Finalize. Its calls block, and come one at a time.
///
/// Only the use of a key and random bytes reach the hardware.
package final class PKCS11Module {
    package static let mostSessions = 4096

    package let canDerive: Bool
    private let offers: OfferedKeys
    private let log: Log
    private var slots: [UInt: Slot] = [:]
    private var sessions: [UInt: Session] = [:]
    private var lastSession: UInt = 0

    /// - Parameter canDerive: Whether the parameters of CKM_ECDH1_DERIVE can reach this module.
    package init(keys: KeyDirectory, canDerive: Bool, log: @escaping Log) throws {
        (offers, self.canDerive, self.log) = (OfferedKeys(in: keys, log: log), canDerive, log)
        try lookForNewKeys()
    }

    package func lookForNewKeys() throws {
        offers.reread()
        guard !offers.all.isEmpty else { return }
        let known = Set(slots.values.map(\.token.ownLabel?.utf8Data))
        for label in [nil] + offers.all.compactMap(\.name.ownToken) where !known.contains(label?.utf8Data) {
            // A worker that forks finds its token again by this, even if keys were added meanwhile. It fits Java's `int`.
            let hash = try Hash.sha256.digest(label?.utf8Data ?? Data())
            var id = UInt(try ByteReader.parse(hash.prefix(4)) { try $0.integer(UInt32.self) } >> 1)
            while slots[id] != nil { id += 1 }
            slots[id] = Slot(id: id, token: Token(ownLabel: label, of: offers, canDerive: canDerive))
        }
    }

    /// First the tokens that list one key, by their labels, then the shared one, and then the rest.
    package func slotIDs(onlyWithToken: Bool) throws -> [UInt] {
        let sorted = try slots.values.filter { try $0.hasToken || !onlyWithToken }
            .sorted { $0.token.label.utf8.lexicographicallyPrecedes($1.token.label.utf8) }
        let (own, shared) = (sorted.filter { $0.token.ownLabel != nil }, sorted.filter { $0.token.ownLabel == nil })
        return (own.filter { !$0.token.isSecondPlace } + shared + own.filter(\.token.isSecondPlace)).map(\.id)
    }

    package func slot(_ id: UInt) throws -> Slot {
        guard let slot = slots[id] else { throw ReturnValue(CKR_SLOT_ID_INVALID) }
        return slot
    }

    package func token(in id: UInt) throws -> Token {
        guard try slot(id).hasToken else { throw ReturnValue(CKR_TOKEN_NOT_PRESENT) }
        return try slot(id).token
    }

    package func sessions(of token: Token) -> [Session] { sessions.values.filter { $0.token === token } }

    /// A read-write session is granted too, since OpenSSH asks for no other. Nothing can be written through it.
    package func openSession(in id: UInt, flags: UInt) throws -> UInt {
        _ = try token(in: id)
        guard flags & CKF_SERIAL_SESSION != 0 else { throw ReturnValue(CKR_SESSION_PARALLEL_NOT_SUPPORTED) }
        guard sessions.count < Self.mostSessions else { throw ReturnValue(CKR_SESSION_COUNT) }
        lastSession += 1
        sessions[lastSession] = Session(in: try slot(id), flags: flags, log: log)
        return lastSession
    }

    package func session(_ handle: UInt) throws -> Session {
        guard let session = sessions[handle] else { throw ReturnValue(CKR_SESSION_HANDLE_INVALID) }
        guard try session.slot.hasToken else {
            log("The key of the token \(session.token.label.quoted) was removed, so its sessions have ended.")
            closeSessions { $0.token === session.token }
            throw ReturnValue(CKR_DEVICE_REMOVED)
        }
        return session
    }

    package func closeSession(_ handle: UInt) throws {
        let session = try session(handle)
        closeSessions { $0 === session }
    }

    package func closeAllSessions(in id: UInt) throws {
        let token = try slot(id).token
        closeSessions { $0.token === token }
    }

    private func closeSessions(where isClosing: (Session) -> Bool) {
        for (handle, session) in sessions where isClosing(session) {
            sessions[handle] = nil
            session.destroyOwnObjects()
            if !sessions.values.contains(where: { $0.token === session.token }) { session.token.logOut() }
        }
    }
}
