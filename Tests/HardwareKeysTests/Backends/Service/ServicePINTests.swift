import Foundation
import HardwareKeys
import HardwareKeysService
import HardwareKeysSystem
import HardwareKeysTesting
import Testing

struct ServicePINTests {
    private let withPIN = AccessControl(requiresPIN: true)

    @Test func aKeyThatWasUnlockedIsLockedForTheNextRequest() async throws {
        try await TestTPM.with { tpm in
            try await TestService.with(tpm.store) { service, client in
                let key = try await HardwareKey(in: client, withPIN, .pin("right PIN")).dataRepresentation
                let raw = try await RawClient.connect(to: service.socket())
                func sign(_ pin: String?) async throws {
                    try await raw.ask(
                        ServiceRequest(
                            .sign, Fields(Data(count: 32)), use: KeyUse(key: key, pin: pin.map { try PIN($0) })))
                }
                try await sign("right PIN")
                await expectError(.pinRequired) { try await sign(nil) }
                #expect(try tpm.failedTries == 0)
                try await sign("right PIN")
                let refusal = await expectError(.wrongPIN) { try await sign("wrong PIN") }
                #expect(try tpm.failedTries == 1 && refusal?.triesLeft != nil)
                #expect(!tpm.tap.saw(Data("right PIN".utf8)) && !service.log.joined().contains(" PIN"))
            }
        }
    }

    @Test func theTryThatWouldLockTheTPMIsNeverSent() async throws {
        try await TestTPM.with { tpm in
            try await tpm.tools("tpm2_dictionarylockout -s -n 4 -t 7200 -l 7200")
            try await TestService.with(tpm.store) { service, _ in
                let keys = try await concurrently(8) { number in
                    try await HardwareKey(in: service.listen(for: "t\(number)"), withPIN, .pin("right"))
                }
                let outcomes = try await concurrently(8) { number in
                    try await outcome {
                        try await keys[number].authenticated(by: .pin("wrong")).signature(for: message)
                    }
                }
                #expect(outcomes.count { $0 == .wrongPIN } == 3 && outcomes.count { $0 == .lockedOut } == 5)
                await expectError(.lockedOut) {
                    try await keys[0].authenticated(by: .pin("wrong")).changingPIN(to: PIN("other"))
                }
                #expect(try tpm.failedTries == 3)
            }
        }
    }

    @Test func aPINWhoseAnswerWasLostIsNotSentAgain() async throws {
        let hardware = TestKeyStore()
        try await TestService.with(hardware) { service, client in
            let key = try await HardwareKey(in: client, withPIN, .pin("right")).authenticated(by: .pin("unsure"))
            hardware.forgetCalls()
            let stall = hardware.stallNext(.sign)
            let signing = Task { try await key.signature(for: message) }
            try await stall.waitUntilReached()
            try await service.stop()
            try service.listen()
            await expectError(.hardwareUnavailable, saying: "not sent again") { try await signing.value }
            await expectError(.pinRequired, saying: "unknown whether") { try await key.signature(for: message) }
            #expect(hardware.calls == [.sign])
            try await key.authenticated(by: .pin("right")).exercise()
        }
    }

    @Test func aRequestWithoutAPINOutlivesARestart() async throws {
        let hardware = TestKeyStore()
        try await TestService.with(hardware) { service, client in
            let key = try await HardwareKey(in: client)
            let stall = hardware.stallNext(.sign)
            let signing = Task { try await key.signature(for: message) }
            try await stall.waitUntilReached()
            try await service.stop()
            try service.listen()
            #expect(key.publicKey.isValidSignature(try await signing.value, for: message))
        }
    }

    @Test func aCancelledCallStillLearnsThatItsPINWasWrong() async throws {
        let hardware = TestKeyStore()
        try await TestService.with(hardware) { _, client in
            let key = try await HardwareKey(in: client, withPIN, .pin("right")).authenticated(by: .pin("wrong"))
            hardware.forgetCalls()
            let stall = hardware.stallNext(.sign)
            let signing = Task { try await key.signature(for: message) }
            try await stall.waitUntilReached()
            signing.cancel()
            // A slow TPM: a client that heeded the cancellation would be gone before the answer.
            try await Task.sleep(for: Wait.cancellationDelay * 3)
            stall.release()
            await expectError(.wrongPIN) { try await signing.value }
            await expectError(.wrongPIN, .pinRequired) { try await key.signature(for: message) }
            #expect(hardware.calls == [.sign])
        }
    }

    @Test func hangingUpHidesNoTryFromTheLog() async throws {
        let hardware = TestKeyStore()
        try await TestService.with(hardware) { service, client in
            let key = try await HardwareKey(in: client, withPIN, .pin("right")).dataRepresentation
            let stall = hardware.stallNext(.sign)
            do {
                let raw = try await RawClient.connect(to: service.socket())
                try raw.send(
                    ServiceRequest(.sign, Fields(Data(count: 32)), use: KeyUse(key: key, pin: try PIN("wrong"))))
                try await stall.waitUntilReached()
                withExtendedLifetime(raw) {}
            }
            #expect(try await eventually { service.log.contains { $0.hasSuffix("at the cost of a try: cancelled") } })
        }
    }

    @Test func nobodyIsAskedForThePINOfAKeyThatCannotWork() async throws {
        try await TestService.with(TestKeyStore()) { service, client in
            let key = try await HardwareKey(in: client, withPIN, .pin("right"))
            let asking = AuthenticationContext(prompt: { _ in
                Issue.record("It asked.")
                return nil
            })
            let copy = try HardwareKey(
                dataRepresentation: key.dataRepresentation, in: try service.listen(for: "other"), authentication: asking
            )
            await expectError(.foreignKey) { try await copy.signature(for: message) }
        }
    }

    @Test func aServerOfAnotherUserIsSentNothing() async throws {
        try await TestService.with(TestKeyStore()) { service, _ in
            let wary = ServiceKeyStore(at: service.socket(), serverUser: geteuid() + 1)
            await expectError(.hardwarePermissionDenied, saying: "nothing was sent") {
                try await HardwareKey(in: wary, withPIN, .pin("right"))
            }
            #expect(service.log.isEmpty)
        }
    }

    @Test func approvalsAreAskedForInTheClientAndHoldUpNoOtherKey() async throws {
        try await TestTPM.with { tpm in
            try await TestService.with(tpm.store) { _, client in
                let approver = try await HardwareKey(in: client)
                let asking = AuthenticationContext(
                    pin: try PIN("right"), approver: { try await approver.signature(for: $0.challenge) })
                let key = try await HardwareKey(
                    in: client, AccessControl(requiresPIN: true, approver: approver.publicKey), asking)
                _ = try await concurrently(12) { _ in try await key.exercise() }
                let declining = AuthenticationContext(pin: try PIN("wrong"), approver: { _ in nil })
                await expectError(.notApproved) { try await key.authenticated(by: declining).signature(for: message) }
                try await key.exercise()
                #expect(try tpm.failedTries == 0)
            }
        }
    }

    @Test func anApprovalServesOneRequestOnItsOwnConnection() async throws {
        try await TestTPM.with { tpm in
            try await TestService.with(tpm.store) { service, client in
                let approver = try SoftwareKey()
                let key = try await HardwareKey(in: client, AccessControl(approver: approver.publicKey))
                let (first, second) = (
                    try await RawClient.connect(to: service.socket()), try await RawClient.connect(to: service.socket())
                )
                let request = ServiceRequest(
                    .sign, Fields(Data(count: 32)), use: KeyUse(key: key.dataRepresentation, approvalSeconds: 60))
                guard case .challenge(let challenge) = try await first.ask(request) else { throw CancellationError() }
                let approval = ServiceRequest(
                    .approve, Fields(try approver.signature(for: challenge).rawRepresentation))
                await expectError(.invalidInput, saying: "No approval is awaited") { try await second.ask(approval) }
                try await first.ask(approval)
                await expectError(.invalidInput) { try await first.ask(approval) }
                try await first.ask(request)
                await expectError(.notApproved) { try await first.ask(approval) }
            }
        }
    }
}
