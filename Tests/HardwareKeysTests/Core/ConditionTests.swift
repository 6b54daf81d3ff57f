import Foundation
import HardwareKeysCrypto
import HardwareKeysEncoding
import HardwareKeysProvenance
import HardwareKeysTesting
import Testing

@testable import HardwareKeys

struct ConditionTests {
    @Test(
        arguments: [(0, "00"), (0x7f, "7f"), (1 << 7, "8001"), (1 << 8 | 1, "8102"), (1 << 27, "80808040")]
            as [(UInt32, String)])
    func theStoredSetHasRoomForMoreKinds(bits: UInt32, stored: String) throws {
        #expect(AccessConditions(rawValue: bits).encoded.hex == stored)
        #expect(try ByteReader.parse(#require(Data(hex: stored)), AccessConditions.init(from:)).rawValue == bits)
    }

    @Test(arguments: ["", "80", "8000", "818000", "8080808001"])
    func aSetThatIsCutShortOrPaddedIsRefused(stored: String) throws {
        let data = try #require(Data(hex: stored))
        let error = #expect(throws: HardwareKeyError.self) { try ByteReader.parse(data, AccessControl.init(from:)) }
        #expect(error?.code == .invalidInput)
    }

    @Test func aKeyWithALaterReleasesConditionIsNewerAndNotDamaged() throws {
        let format = StoredFormat("TEST", version: 1, name: "key")
        let stored = try format.frame(AccessConditions(rawValue: 1 << 27).encoded)
        let error = #expect(throws: HardwareKeyError.self) {
            try format.parse(stored, damaged: Failure.malformed, body: AccessControl.init(from:))
        }
        #expect(error?.code == .newerVersion)
    }

    @Test func eachKindHasItsSignerAndItsStepInThePolicy() async throws {
        let key = try SoftwareKey().publicKey
        let rsa = try AsymmetricKey(rsaModulus: Data(repeating: 0xff, count: 256), exponent: 65537).subjectPublicKeyInfo
        let presence = try await HardwareKey(in: SoftwareKeyStore(supporting: .all), accessControl: .userPresence)
        let samples: [Condition] =
            [
                .pin, .bootState(try BootState(registers: [7: Data(count: 32)])), .bootAuthority(key),
                .kernelAuthority(try KernelAuthority(parsing: rsa)), .approver(key),
            ] + presence.accessControl.all + [.securityKey(credential: Incidental(Data())), .revocable]
        #expect(samples.map(\.kind) == Condition.Kind.allCases)
        for condition in samples {
            let access = AccessControl(all: [condition])
            #expect(try (condition.signer != nil) == access.has(.signed))
            // The auth value is enough for a secret, and a counter belongs to a key.
            let needsPolicy = !access.has(.secret) && condition != .revocable
            #expect(try (KeyPolicy(KeyOptions(accessControl: access)) != nil) == needsPolicy)
        }
    }

    @Test func aMismatchNamesTheConditionThatDiffers() async throws {
        let stored = AccessControl(requiresPIN: true, approver: try SoftwareKey().publicKey)
        let wanted = AccessControl(requiresPIN: true, approver: try SoftwareKey().publicKey)
        await expectError(.weakerAccessControl, saying: "requires an approver other than") {
            try stored.require(wanted, of: "key")
        }
    }

    @Test func eachKindHasItsOwnBitAndProperty() {
        let kinds = Condition.Kind.allCases
        #expect(AccessConditions.known.rawValue.nonzeroBitCount == kinds.count)
        #expect(Set(kinds.map(\.facts.property)).count == kinds.count)
        #expect(kinds.allSatisfy { ($0.facts.flag?.kind ?? $0) == $0 })
    }
}
