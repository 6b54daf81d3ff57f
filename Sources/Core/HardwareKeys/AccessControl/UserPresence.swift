package import FoundationEssentials
import HardwareKeysCrypto
import HardwareKeysEncoding

/// Whose presence a key demands, and who vouches for it.
///
/// All of it goes into the key's policy, so an approval for another user or key, or under another name, meets nothing.
package struct UserPresence: Hashable, Sendable {
    /// The TPM hashes a challenge's parts without their lengths. With 32 bytes, a nonce could be read as an expiry and the
    /// start of a command's hash, and the signature would then hold in every session.
    package static let nonceByteCount = 24

    /// The presence service's key.
    package let approver: P256PublicKey
    package let user: UInt32
    /// As it was when the key was made. Empty if it had none.
    package let keyName: String
    private let salt: Data

    package var encoded: Data {
        approver.x963Representation + Data(bigEndian: user) + salt + keyName.utf8
    }

    package var signer: Signer {
        get throws {
            Signer(
                kind: .presence, key: approver,
                reference: try Hash.sha256.digest("hwkey presence v1".utf8Data + encoded),
                nonceByteCount: Self.nonceByteCount, timeoutCode: .presenceTimedOut)
        }
    }
}

extension UserPresence {
    package init(parsing data: Data) throws {
        self = try ByteReader.parse(data) { reader in
            let (approver, user) = (
                try P256PublicKey(x963Representation: reader.bytes(65)), try reader.integer(UInt32.self)
            )
            let salt = try reader.bytes(16)
            guard let name = String(validating: reader.rest(), as: UTF8.self) else {
                throw Failure.malformed("The key's name is not UTF-8.")
            }
            return Self(approver: approver, user: user, keyName: name, salt: salt)
        }
    }

    init(forNewKeyNamed name: String?, in store: any HardwareKeyStore) async throws {
        let (approver, user) = try await store.perform(.enrollPresence, ())
        self.init(approver: approver, user: user, keyName: name ?? "", salt: try OpenSSL.randomData(count: 16))
    }

    func check(in store: any HardwareKeyStore) async throws {
        try await store.perform(.checkPresence, self)
    }

    func approver(for key: StoredKey) throws -> AuthenticationContext.Approver {
        guard key.authentication.terms.mayAskSystem else {
            throw HardwareKeyError(
                .notApproved,
                "The \(key.label) needs its user's presence, and the authentication context lets nobody be asked.")
        }
        return { try await key.store.perform(.confirmPresence, (self, $0)) }
    }
}

/// How a store has its user asked. Without these it makes no key that demands presence.
extension StoreOperation {
    package static var enrollPresence: StoreOperation<Void, (approver: P256PublicKey, user: UInt32)> {
        .init(family: "checkAvailability", lack: "cannot ask for a user's presence")
    }

    /// Throws if the user could not be asked for this key.
    package static var checkPresence: StoreOperation<UserPresence, Void> {
        .init(family: "checkUsable", lack: "cannot ask for a user's presence")
    }

    package static var confirmPresence:
        StoreOperation<(presence: UserPresence, request: ApprovalRequest), P256Signature>
    {
        .init(family: "confirmPresence", lack: "cannot ask for a user's presence")
    }
}
