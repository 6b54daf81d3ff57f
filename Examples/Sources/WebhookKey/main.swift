import FoundationEssentials
import HardwareKeysKit

// Each of these homes has an emulated TPM of its own.
let hosts = try ["web1", "web2", "stranger"].map { try Home(at: URL(filePath: "example-state/\($0)"), tpm: "emulator") }
let body = Data(#"{"event":"push"}"#.utf8)

// The sender has the secret and the hosts' addresses, and needs no TPM.
let secret = try ExistingKey(hmacKey: (0..<32).map { _ in UInt8.random(in: 0...255) })
var parcels: [Data] = []
for host in hosts.prefix(2) {
    let published = try await host.attestation.deliveryAddress().pemRepresentation
    parcels.append(try DeliveryAddress(trusting: Data(published.utf8)).wrap(secret))
}

let first = try await HardwareHMACKey(accepting: parcels[0], into: hosts[0].store)
let second = try await HardwareHMACKey(accepting: parcels[1], into: hosts[1].store)
let code = try await first.authenticationCode(for: body)
print("Both hosts compute the same code:", try await second.isValidAuthenticationCode(code, for: body))

var refusals = 0
for parcel in parcels {
    do {
        _ = try await HardwareHMACKey(accepting: parcel, into: hosts[2].store)
    } catch let error as HardwareKeyError where error.code == .foreignKey {
        refusals += 1
    }
}
print("A third TPM refused \(refusals) of \(parcels.count) parcels.")
