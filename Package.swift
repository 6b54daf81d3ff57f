// swift-tools-version: 6.1
import PackageDescription

let settings: [SwiftSetting] = ["InternalImportsByDefault", "MemberImportVisibility", "ExistentialAny"].map {
    .enableUpcomingFeature($0)
}

/// "Core" is HardwareKeys, "SQLite" HardwareKeysSQLite, and "C:SQLite" its shim CHardwareKeysSQLite.
func fullName(_ short: String) -> String {
    if short.hasPrefix("C:") { return "CHardwareKeys" + short.dropFirst(2) }
    return "HardwareKeys" + (short == "Core" ? "" : short)
}

func targets(_ names: [String]) -> [Target.Dependency] {
    names.map { .target(name: fullName($0), condition: $0 == "C:Postgres" ? .when(traits: ["Postgres"]) : nil) }
}

/// The folders of Sources, from the bottom up. A module uses only those of its own layer and the layers below.
enum Layer: String {
    case support = "Support"
    case core = "Core"
    case layers = "Layers"
    case backends = "Backends"
    case home = "Home"
    case frontends = "Frontends"
    case programs = "Programs"

    func path(_ name: String) -> String { "Sources/\(rawValue)/\(name)" }

    func module(_ name: String, _ uses: String...) -> Target {
        .target(name: fullName(name), dependencies: targets(uses), path: path(fullName(name)), swiftSettings: settings)
    }

    func program(_ name: String, _ uses: String...) -> Target {
        .executableTarget(name: name, dependencies: targets(uses), path: path(name), swiftSettings: settings)
    }

    /// Without pkgConfig where it can do without, so that programs which do not use it build without a warning about it.
    func header(_ name: String, pkgConfig: String? = nil, apt: String? = nil) -> Target {
        .systemLibrary(
            name: fullName(name), path: path(fullName(name)), pkgConfig: pkgConfig, providers: apt.map { [.apt([$0])] })
    }

    func cTarget(_ name: String, _ uses: String..., linking libraries: [String] = []) -> Target {
        .target(
            name: fullName(name), dependencies: targets(uses), path: path(fullName(name)),
            linkerSettings: libraries.map { .linkedLibrary($0) })
    }
}

let libraries = [
    "Core", "TPM2", "ECIES", "SealedStorage", "Identity", "Attestation", "Postgres", "Testing", "Service", "FIDO2",
    "Home", "Kit",
]
let everything = targets(libraries + ["Age"])

let package = Package(
    name: "swift-hardware-keys",
    products: libraries.map {
        .library(name: fullName($0), targets: ($0 == "TPM2" ? [$0, "C:TSSLink"] : [$0]).map(fullName))
    }
        + ["hwkey", "age-plugin-hwkey", "hwkey-pkcs11"].map { .executable(name: $0, targets: [$0]) },
    traits: [.trait(name: "Postgres", description: "Keeps the attestation registry in PostgreSQL. Needs libpq.")],
    targets: [
        Layer.support.module("Errors"),
        Layer.support.module("Encoding", "Errors"),
        Layer.support.cTarget("C:System"),
        Layer.support.module("System", "Encoding", "C:System"),
        Layer.support.header("C:OpenSSL", pkgConfig: "libcrypto", apt: "libssl-dev"),
        Layer.support.module("Crypto", "Encoding", "C:OpenSSL"),
        Layer.support.header("C:SQLite"),
        Layer.support.module("SQLite", "System", "C:SQLite"),
        Layer.support.module("TPM2Wire", "Crypto"),
        Layer.support.header("C:Systemd"),
        Layer.support.module("DBus", "System", "Crypto", "C:Systemd"),

        Layer.core.module("Core", "System", "Crypto"),

        Layer.layers.module("ECIES", "Core"),
        Layer.layers.module("SealedStorage", "Core", "SQLite"),
        Layer.layers.module("Identity", "Core"),
        Layer.layers.module("Provenance", "Core", "TPM2Wire"),
        Layer.layers.module("Attestation", "Provenance", "SQLite", "Identity"),
        Layer.layers.header("C:Postgres"),
        Layer.layers.module("Postgres", "Attestation", "C:Postgres"),

        Layer.backends.module("PresenceClient", "Core"),
        Layer.backends.header("C:TSS"),
        Layer.backends.cTarget("C:TSSLink", linking: ["tss2-esys", "tss2-rc", "tss2-tctildr"]),
        Layer.backends.module("TPM2", "Provenance", "PresenceClient", "C:TSS"),
        Layer.backends.module("Service", "SealedStorage", "Provenance", "PresenceClient"),
        Layer.backends.module("Testing", "Provenance"),
        Layer.backends.header("C:FIDO2"),
        Layer.backends.module("FIDO2", "Core", "C:FIDO2"),

        Layer.home.module("Home", "TPM2", "Service"),

        Layer.frontends.module("SSH", "Home"),
        Layer.frontends.module("PKCS11", "Home"),
        Layer.frontends.header("C:PKCS11"),
        Layer.frontends.module("Cryptoki", "PKCS11", "C:PKCS11"),
        Layer.frontends.module("Age", "ECIES"),
        Layer.frontends.module("Credentials", "Home"),
        Layer.frontends.module("SecretService", "Home", "DBus"),
        Layer.frontends.module("Presence", "Home", "DBus"),
        Layer.frontends.module("Kit", "SSH", "PKCS11", "Credentials", "Attestation", "ECIES", "FIDO2"),

        Layer.programs.module("Program", "Kit", "Age", "SecretService", "Presence"),
        Layer.programs.program("hwkey", "Program", "Postgres"),
        Layer.programs.program("age-plugin-hwkey", "Program"),
        Layer.programs.program("hwkey-pkcs11", "Program", "Cryptoki"),

        .executableTarget(name: "hwkey-benchmark", dependencies: everything, path: "Benchmarks/Library"),
        .target(
            name: "HardwareKeysFuzzing", dependencies: everything + targets(["SecretService"]), path: "Tests/Fuzzing"),
        .executableTarget(name: "host-program", dependencies: everything, path: "Tests/HostProgram"),
        .testTarget(
            name: "HardwareKeysTests",
            dependencies: everything + targets(["Fuzzing", "Program", "Cryptoki", "C:PKCS11"])),
        // Sees only what is public.
        .testTarget(name: "ConsumerTests", dependencies: targets(libraries), packageAccess: false),
    ]
)
