// Someone else's program that uses the library, for the tests that need a process of its own to watch.
//   host-program SCENARIO TCTI
import Foundation
import HardwareKeys
import HardwareKeysAttestation
import HardwareKeysHome
import HardwareKeysTPM2

func environment() -> [String] {
    (0...).lazy.map { environ[$0] }.prefix { $0 != nil }.compactMap { $0.map { String(cString: $0) } }
}

func report(_ body: () async throws -> some Any) async {
    do {
        _ = try await body()
        print("ok")
    } catch {
        print((error as? HardwareKeyError)?.code.description ?? "\(error)")
    }
}

/// Swift marks `fork` unavailable, but the C libraries in a program can still call it.
func forkAChildThatExits() -> Int32 {
    let fork = unsafeBitCast(dlsym(dlopen(nil, RTLD_NOW), "fork"), to: (@convention(c) () -> pid_t).self)
    fflush(nil)
    let child = fork()
    if child == 0 { exit(0) }
    var status: Int32 = -1
    waitpid(child, &status, 0)
    return status
}

let (scenario, tcti) = (CommandLine.arguments[1], CommandLine.arguments[2])
let message = Data("A message".utf8)
if scenario == "silenced" { TPM2KeyStore.silenceTSSLog() }
let store = TPM2KeyStore(
    .tcti(tcti), bootApprovals: nil, bootHistory: nil, timeout: .seconds(600), idleTime: .seconds(3600))

switch scenario {
case "refusals":
    let before = environment()
    let right = AuthenticationContext(pin: try PIN("right PIN 4711"))
    let key = try await HardwareKey(in: store, accessControl: .pin, authentication: right)
    let otherBoot = AccessControl(bootState: try BootState(registers: [7: Data(repeating: 1, count: 32)]))
    let bound = try await HardwareKey(in: store, accessControl: otherBoot)
    for _ in 0..<8 { await report { try await bound.signature(for: message) } }
    await report { try await key.signature(for: message) }
    for _ in 0..<4 {
        await report { try await key.authenticated(by: .init(pin: try PIN("wrong"))).signature(for: message) }
    }
    await report { try await TPM2KeyStore(.tcti("swtpm:path=/nonexistent")).randomBytes(count: 1) }
    print(environment() == before ? "unchanged" : "changed")
case "connect", "silenced":
    await report { try await store.checkAvailability() }
case "fork":
    let key = try await HardwareKey(in: store)
    _ = try await key.sharedSecret(with: key.publicKey)
    print(forkAChildThatExits())
    await report { try await key.sharedSecret(with: key.publicKey) }
case "cancel":
    let key = try await HardwareKey(in: store)
    _ = try await key.sharedSecret(with: key.publicKey)
    let signing = Task.detached { try await key.signature(for: message) }
    _ = readLine()  // The test says when the command has reached the device.
    signing.cancel()
    await report { try await signing.value }
case "crowd":
    print(try await callSynchronouslyInACrowd(store), try await callSynchronouslyWithNoPool(store))
case "tokens":
    try await printTokens(signedBy: try await HardwareKey(in: store))
case "verify-tokens":
    try verifyTokensFromInput()
case "home":
    let home = try Home()
    try await home.keychain().set(try await home.keychain().data(for: "token"), for: "copy")
    let key = try await home.keys.key(named: "booted")
    print(try await key?.signature(for: message).derRepresentation.base64EncodedString() ?? "")
    try await home.keys.createKey(named: "from-swift")
    print(try await home.attestation.isEnrolled, try await home.registry().makeChallenge())
case "boot-log":
    await report {
        let log = try await BootLog.ofThisMachine()
        let explained = log.explainedRegisters(of: try await store.bootState(of: [4, 7]))
        print(log.kernelCommandLine ?? "", explained.sorted())
    }
case "software-rsa-key":
    try await useSoftwareRSAKey(in: URL(filePath: "software"))
case "software-keys":
    try await useSoftwareKeys(in: URL(filePath: "software"))
default:
    exit(2)
}
