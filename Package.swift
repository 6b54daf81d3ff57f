// swift-tools-version: 6.1
import PackageDescription

let settings: [SwiftSetting] = ["InternalImportsByDefault", "MemberImportVisibility", "ExistentialAny"].map {
    .enableUpcomingFeature($0)
}

func module(_ name: String, _ dependencies: [Target.Dependency]) -> Target {
    .target(name: name, dependencies: dependencies, swiftSettings: settings)
}

let libraries = [
    "", "TPM2", "ECIES", "SealedStorage", "Identity", "Attestation", "Postgres", "Testing", "Service", "FIDO2", "Home",
    "Kit",
]
.map { "HardwareKeys" + $0 }
let everything: [Target.Dependency] = (libraries + ["HardwareKeysSSH", "HardwareKeysPKCS11", "HardwareKeysAge"]).map {
    .target(name: $0)
}
let products: [Product] =
    libraries.map { .library(name: $0, targets: $0 == "HardwareKeysTPM2" ? [$0, "CHardwareKeysTSSLink"] : [$0]) }
    + ["hwkey", "age-plugin-hwkey", "hwkey-pkcs11"].map { .executable(name: $0, targets: [$0]) }

let package = Package(
    name: "swift-hardware-keys",
    products: products,
    traits: [.trait(name: "Postgres", description: "Keeps the attestation registry in PostgreSQL. Needs libpq.")],
    targets: [
        .systemLibrary(name: "CHardwareKeysOpenSSL", pkgConfig: "libcrypto", providers: [.apt(["libssl-dev"])]),
        // Without pkgConfig, so that programs which use none of these build without a warning about them.
        .systemLibrary(name: "CHardwareKeysSQLite"),
        .systemLibrary(name: "CHardwareKeysTSS"),
        .systemLibrary(name: "CHardwareKeysPostgres"),
        .systemLibrary(name: "CHardwareKeysPKCS11"),
        .systemLibrary(name: "CHardwareKeysFIDO2"),
        .target(name: "CHardwareKeysSystem"),
        .target(
            name: "CHardwareKeysTSSLink",
            linkerSettings: ["esys", "rc", "tctildr"].map { .linkedLibrary("tss2-" + $0) }),
        .target(name: "CHardwareKeysQuickStart", dependencies: ["CHardwareKeysOpenSSL"]),

        module("HardwareKeysEncoding", []),
        module("HardwareKeysSystem", ["HardwareKeysEncoding", "CHardwareKeysSystem"]),
        module("HardwareKeysCrypto", ["HardwareKeysEncoding", "CHardwareKeysOpenSSL"]),
        module("HardwareKeysSQLite", ["HardwareKeysSystem", "CHardwareKeysSQLite"]),
        module("HardwareKeysTPM2Wire", ["HardwareKeysCrypto"]),
        module("HardwareKeys", ["HardwareKeysSystem", "HardwareKeysCrypto"]),
        module("HardwareKeysAttesting", ["HardwareKeys", "HardwareKeysTPM2Wire"]),
        module("HardwareKeysTPM2", ["HardwareKeysAttesting", "HardwareKeysTPM2Wire", "CHardwareKeysTSS"]),
        module("HardwareKeysECIES", ["HardwareKeys"]),
        module("HardwareKeysSealedStorage", ["HardwareKeys", "HardwareKeysSQLite"]),
        module("HardwareKeysIdentity", ["HardwareKeys"]),
        module("HardwareKeysAttestation", ["HardwareKeysAttesting", "HardwareKeysTPM2Wire", "HardwareKeysSQLite"]),
        module(
            "HardwareKeysPostgres",
            ["HardwareKeysAttestation", .target(name: "CHardwareKeysPostgres", condition: .when(traits: ["Postgres"]))]),
        module("HardwareKeysTesting", ["HardwareKeysAttesting"]),
        module("HardwareKeysService", ["HardwareKeysSealedStorage", "HardwareKeysAttesting"]),
        module("HardwareKeysFIDO2", ["HardwareKeys", "CHardwareKeysFIDO2"]),
        module("HardwareKeysSSH", ["HardwareKeys"]),
        module("HardwareKeysPKCS11", ["HardwareKeys"]),
        module("HardwareKeysAge", ["HardwareKeysECIES"]),
        module(
            "HardwareKeysHome",
            [
                "HardwareKeysTPM2", "HardwareKeysSSH", "HardwareKeysPKCS11", "HardwareKeysService",
                "HardwareKeysAttestation",
            ]),
        module(
            "HardwareKeysKit", ["HardwareKeysHome", "HardwareKeysECIES", "HardwareKeysIdentity", "HardwareKeysFIDO2"]),
        module("HardwareKeysProgram", ["HardwareKeysHome", "HardwareKeysFIDO2", "CHardwareKeysQuickStart"]),

        .executableTarget(
            name: "hwkey",
            dependencies: [
                "HardwareKeysIdentity", "HardwareKeysPostgres",
                "HardwareKeysSSH", "HardwareKeysAge", "HardwareKeysProgram",
            ],
            swiftSettings: settings),
        .executableTarget(
            name: "age-plugin-hwkey", dependencies: ["HardwareKeysProgram", "HardwareKeysAge"],
            swiftSettings: settings),
        .executableTarget(
            name: "hwkey-pkcs11", dependencies: ["HardwareKeysProgram", "CHardwareKeysPKCS11"], swiftSettings: settings),

        .executableTarget(name: "hwkey-benchmark", dependencies: everything, path: "Benchmarks/Library"),
        .target(name: "HardwareKeysFuzzing", dependencies: everything, path: "Tests/Fuzzing"),
        .executableTarget(name: "host-program", dependencies: everything, path: "Tests/HostProgram"),
        .testTarget(
            name: "HardwareKeysTests", dependencies: everything + ["HardwareKeysFuzzing", "HardwareKeysProgram"]),
        // Sees only what is public.
        .testTarget(name: "ConsumerTests", dependencies: libraries.map { .target(name: $0) }, packageAccess: false),
    ]
)
