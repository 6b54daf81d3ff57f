import FoundationEssentials
import Glibc
package import HardwareKeys
import HardwareKeysEncoding
package import HardwareKeysErrors
import HardwareKeysSystem

extension NextStep {
    package static let startPresenceService = NextStep("hwkey-presence.socket")
}

/// Asks the machine's presence service, over a connection for each request. Hanging up closes a dialog.
package struct PresenceClient: Sendable {
    /// The service may have to start, and to make its key.
    private static let answerTime = Duration.seconds(60)

    private let path =
        getenv("HWKEY_PRESENCE_SOCKET").map { String(cString: $0) }.flatMap { $0.isEmpty ? nil : $0 }
        ?? "/run/hwkey/presence"

    package init() {}

    /// Throws what keeps this user from having keys that demand presence.
    package func checkIsReady() async throws { _ = try await ask(.check(nil)) }

    package func offer(_ operations: inout StoreOperations) {
        operations.add(.enrollPresence) {
            try ByteReader.parse(try await ask(.enroll)) {
                (try P256PublicKey(x963Representation: $0.bytes(65)), try $0.integer(UInt32.self))
            }
        }
        operations.add(.checkPresence) { _ = try await ask(.check($0)) }
        operations.add(.confirmPresence) { presence, request in
            try P256Signature(
                rawRepresentation: await ask(
                    .confirm(presence, challenge: request.challenge, reason: request.reason),
                    waitingAlso: request.lifetime))
        }
    }

    private func ask(_ request: PresenceRequest, waitingAlso userTime: Duration = .zero) async throws -> Data {
        let message = try request.encoded()
        let reply = try await offload {
            do {
                let socket = try File.connect(toSocketAt: path, timeout: Self.answerTime)
                guard socket.peerUser == 0 || socket.peerUser == geteuid() else {
                    throw Failure.malformed("Another user than root is listening there.")
                }
                try socket.send(message: message)
                return try socket.receiveMessage(until: .now + Self.answerTime + userTime)
            } catch  where !(error is CancellationError) {
                throw HardwareKeyError(
                    .presenceUnavailable,
                    advising:
                        "The presence service cannot be reached. \(error) Its administrator starts it with \(step: .startPresenceService)."
                )
            }
        }
        return try PlainReply.answer(in: reply)
    }
}
