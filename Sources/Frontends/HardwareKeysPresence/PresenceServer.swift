import FoundationEssentials
package import HardwareKeys
import HardwareKeysEncoding
package import HardwareKeysHome
import HardwareKeysPresenceClient
package import HardwareKeysSystem

/// Signs a key's challenge once polkit has authenticated the key's own user.
package final class PresenceServer: Sendable {
    private static let keyName = "presence"
    private static let mostRequestsOfAUser = 8

    private let keys: KeyDirectory
    private let wording: @Sendable (Explanation) -> String
    private let log: Log
    private let openRequests = Locked<[UInt32: Int]>([:])

    /// - Parameter home: It keeps the service's key, so no user may read it.
    package init(home: Home, wording: @escaping @Sendable (Explanation) -> String, log: @escaping Log) {
        (keys, self.wording, self.log) = (home.keys, wording, log)
    }

    /// Ends when the task is cancelled.
    package func serve(on listener: File) async throws {
        try await RequestServer.serve(on: listener, descriptorsPerClient: 4, log: log) { socket in
            socket.peer.map {
                Caller(server: self, user: $0.user, process: $0.process, program: RunningProgram($0.process))
            }
        }
    }

    private struct Caller: Conversation {
        let server: PresenceServer
        let user: UInt32
        let process: Int32
        /// As it was when it connected.
        let program: RunningProgram?

        func patience(for stage: ConversationStage) -> Duration? { stage == .working ? nil : .seconds(10) }
        func makeRoom(forRequestOf byteCount: Int) -> Bool { byteCount <= 4096 }

        func respond(to request: Data) async -> Data {
            do {
                return PlainReply.success(
                    try await server.counting(user) {
                        try await server.answer(PresenceRequest(parsing: request), of: self)
                    })
            } catch {
                return PlainReply.failure(error, wording: server.wording)
            }
        }
    }

    private func counting(_ user: UInt32, _ work: () async throws -> Data) async throws -> Data {
        try openRequests.withLock { counts in
            guard counts[user, default: 0] < Self.mostRequestsOfAUser else {
                throw HardwareKeyError(
                    .presenceUnavailable,
                    "This user has \(Self.mostRequestsOfAUser) requests open, which is the limit. Answer or close their dialogs."
                )
            }
            counts[user, default: 0] += 1
        }
        defer { openRequests.withLock { $0[user] = $0[user].flatMap { $0 > 1 ? $0 - 1 : nil } } }
        return try await work()
    }

    private func answer(_ request: PresenceRequest, of caller: Caller) async throws -> Data {
        let polkit = try Polkit(asking: caller.user, of: caller.program)
        switch request {
        case .enroll:
            try await polkit.checkWouldAsk()
            let key = try await ownKey { try await keys.key(named: Self.keyName, creatingWith: .init(usage: .signing)) }
            return key.publicKey.x963Representation + Data(bigEndian: caller.user)
        case .check(let presence):
            try await polkit.checkWouldAsk()
            if let presence { _ = try await key(for: presence, of: caller) }
            return Data()
        case .confirm(let presence, let challenge, let reason):
            let subject = "user \(caller.user) (process \(caller.process)), key \(presence.keyName.quoted)"
            do {
                let signature = try await confirm(presence, challenge, reason, of: caller, through: polkit)
                log("\(subject): approved")
                return signature.rawRepresentation
            } catch {
                log("\(subject): \(OperationReport.outcome(of: error))")
                throw error
            }
        }
    }

    private func confirm(
        _ presence: UserPresence, _ challenge: Data, _ reason: String, of caller: Caller, through polkit: Polkit
    ) async throws -> P256Signature {
        let seconds = try Self.lifetime(of: challenge, for: presence)
        let key = try await key(for: presence, of: caller)
        let details = [
            "program": RunningProgram.describe(caller.process), "reason": reason.quoted,
            "key": presence.keyName.isEmpty ? "that has no name" : presence.keyName.quoted,
        ]
        try await polkit.authenticate(details: details, within: .seconds(seconds))
        return try await key.signature(for: challenge)
    }

    /// Throws unless it is for one session of this very key. A negative expiry would get a ticket, which serves again.
    private static func lifetime(of challenge: Data, for presence: UserPresence) throws -> UInt32 {
        try ByteReader.parse(challenge) { reader in
            _ = try reader.bytes(UserPresence.nonceByteCount)
            let seconds = try reader.integer(UInt32.self)
            guard (1...3600).contains(seconds), try reader.rest() == presence.signer.reference else {
                throw Failure.malformed("The challenge is not for one use of this key.")
            }
            return seconds
        }
    }

    private func key(for presence: UserPresence, of caller: Caller) async throws -> HardwareKey {
        guard presence.user == caller.user else {
            throw HardwareKeyError(
                .presenceRefused,
                "This key demands the presence of user \(presence.user), and you are user \(caller.user). Only that user can use it."
            )
        }
        return try await ownKey {
            guard let key = try await keys.key(named: Self.keyName), key.publicKey == presence.approver else {
                throw HardwareKeyError(
                    .notFound,
                    "It is not the one that this key was made with. Restore the service's folder from a backup; or else recover a vault, and replace a key."
                )
            }
            return key
        }
    }

    private func ownKey(_ find: () async throws -> HardwareKey) async throws -> HardwareKey {
        do {
            let key = try await find()
            try await key.checkUsable()
            return key
        } catch  where !(error is CancellationError) {
            throw HardwareKeyError(
                .presenceUnavailable, advising: "The presence service cannot use its own key. \(error)")
        }
    }
}
