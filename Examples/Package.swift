// swift-tools-version: 6.1
import PackageDescription

// Your own package would give the repository's URL here. The tests do, through this variable.
let hardwareKeys: Package.Dependency =
    Context.environment["HWKEY_PACKAGE_URL"].map { .package(url: $0, branch: "main") }
    ?? .package(name: "swift-hardware-keys", path: "..")

func example(_ name: String, uses modules: String...) -> Target {
    .executableTarget(
        name: name,
        dependencies: (["HardwareKeys"] + modules).map { .product(name: $0, package: "swift-hardware-keys") })
}

let package = Package(
    name: "examples",
    dependencies: [hardwareKeys],
    targets: [
        example("DeviceCipher", uses: "HardwareKeysTPM2", "HardwareKeysECIES"),
        example("UserKeychain", uses: "HardwareKeysTPM2", "HardwareKeysSealedStorage"),
        example("PINSigner", uses: "HardwareKeysTPM2"),
        example("ReplyToPhone", uses: "HardwareKeysTPM2", "HardwareKeysECIES", "HardwareKeysTesting"),
        example("Attestation", uses: "HardwareKeysTPM2", "HardwareKeysAttestation"),
        example("WebhookKey", uses: "HardwareKeysKit"),
        example("VerifierOnly", uses: "HardwareKeysAttestation"),
        example("OwnBackend", uses: "HardwareKeysTesting"),
        .executableTarget(
            name: "TokenService", dependencies: [.product(name: "HardwareKeysKit", package: "swift-hardware-keys")]),
        .testTarget(
            name: "TokenServiceTests",
            dependencies: ["TokenService", .product(name: "HardwareKeysTesting", package: "swift-hardware-keys")]),
    ]
)
