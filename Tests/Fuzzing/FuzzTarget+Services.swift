import FoundationEssentials
import HardwareKeys
import HardwareKeysAttestation
import HardwareKeysCrypto
import HardwareKeysEncoding
import HardwareKeysHome
import HardwareKeysKit
import HardwareKeysPresenceClient
import HardwareKeysSecretService
import HardwareKeysSystem

extension FuzzTarget {
    static let signingKey = FuzzTarget(
        "signing-key",
        seeds: {
            try KeyAlgorithm.ofKeyPairs.filter { $0.isAdditional && $0 != .rsa3072 }.compactMap(\.shape).map(
                AnySoftwareKey.init(generating:)
            ).flatMap { key in
                try [
                    key.key.privateKeyInfo, key.publicKey.derRepresentation, key.publicKey.jwkRepresentation.utf8Data,
                    key.publicKey.openSSHRepresentation.utf8Data, Data(count: key.publicKey.shape.signatureByteCount),
                ]
            }
        },
        {
            let key = try AnyPublicKey(parsing: $0)
            try require(try AnyPublicKey(parsing: key.derRepresentation) == key, "a public key round-trips")
        },
        { _ = try KeyShape.rsa(bits: 2048).rawSignature(parsing: $0) },
        { _ = try KeyShape.curve(.p384).rawSignature(parsing: $0) },
        { _ = try JWKSet(parsing: #"{"keys":["#.utf8Data + $0 + "]}".utf8) },
        { input in _ = try waitOffPool { try await ExistingKey(parsingPrivateKey: input) } })

    static let fleet = FuzzTarget(
        "fleet",
        seeds: {
            let field = Data([1])
            return try [
                StoredFormat("HWFM", version: 1, name: "").frame(Data([0xff, 0, 0, 0, 1, 97, 0, 0, 0, 1, 98])),
                StoredFormat("HWKK", version: 1, name: "").frame(fields: [field, field, field, field]),
            ]
        },
        {
            let message = try FleetMessage(parsing: framed($0))
            _ = message.isFromWorkingAuthority
            try require(try message.encoded() == framed($0), "a message has one encoding")
        },
        { _ = try RenewalRecord(parsing: framed($0)) })

    static let localRequest = FuzzTarget(
        "session-and-presence",
        seeds: {
            let presence: Data = try SoftwareKey().publicKey.x963Representation + Data(count: 20) + "name".utf8Data
            let confirming: Data = try Data([1, 2]) + presence.prefixed(by: UInt16.self) + Data([1, 0, 97])
            return [Data([1, 2, 0, 0, 0, 1, 1, 97, 0, 0]), Data([1, 3]) + Data(count: 40), confirming]
        },
        { _ = try SessionRequest(parsing: $0) }, { _ = try PresenceRequest(parsing: $0) })

    static let busPath = FuzzTarget(
        "secret-service-path",
        seeds: { ["collection/a_2db/item", "aliases/default/_q61006200", "prompt/1"].map(\.utf8Data) },
        {
            guard let address = Address(path: "/org/freedesktop/secrets/" + String(decoding: $0, as: UTF8.self)) else {
                throw Failure.malformed("")
            }
            try require(Address(path: address.path) != nil, "an object's own path leads to an object")
        })
}
