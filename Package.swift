// swift-tools-version: 6.1
import PackageDescription

let settings: [SwiftSetting] = ["InternalImportsByDefault", "MemberImportVisibility", "ExistentialAny"].map {
    .enableUpcomingFeature($0)
}

func library(_ name: String, _ dependencies: [Target.Dependency]) -> Target {
    .target(name: name, dependencies: dependencies, swiftSettings: settings)
}

let package = Package(
    name: "swift-hardware-keys",
    products: [
        "HardwareKeys", "HardwareKeysTPM2", "HardwareKeysECIES", "HardwareKeysSealedStorage", "HardwareKeysTesting",
    ].map { .library(name: $0, targets: [$0]) }
        + ["hwkey"].map { .executable(name: $0, targets: [$0]) },
    targets: [
        .systemLibrary(name: "CHardwareKeysOpenSSL", pkgConfig: "libcrypto", providers: [.apt(["libssl-dev"])]),
        .systemLibrary(name: "CHardwareKeysSQLite", pkgConfig: "sqlite3", providers: [.apt(["libsqlite3-dev"])]),
        .systemLibrary(name: "CHardwareKeysTSS", pkgConfig: "tss2-mu", providers: [.apt(["libtss2-dev"])]),
        .target(name: "CHardwareKeysSystem"),

        library("HardwareKeysPrimitives", ["CHardwareKeysOpenSSL", "CHardwareKeysSystem"]),
        library("HardwareKeys", ["HardwareKeysPrimitives"]),
        library("HardwareKeysECIES", ["HardwareKeys"]),
        library("HardwareKeysSQLite", ["HardwareKeysPrimitives", "CHardwareKeysSQLite"]),
        library("HardwareKeysSealedStorage", ["HardwareKeys", "HardwareKeysSQLite"]),
        library("HardwareKeysTesting", ["HardwareKeys"]),
        library("HardwareKeysTPM2Wire", ["HardwareKeysPrimitives"]),
        library("HardwareKeysTPM2", ["HardwareKeys", "HardwareKeysTPM2Wire", "CHardwareKeysTSS"]),

        .executableTarget(
            name: "hwkey", dependencies: ["HardwareKeysTPM2", "HardwareKeysECIES", "HardwareKeysSealedStorage"],
            swiftSettings: settings),

        .testTarget(
            name: "HardwareKeysTests",
            dependencies: ["HardwareKeysTPM2", "HardwareKeysECIES", "HardwareKeysSealedStorage", "HardwareKeysTesting"]),
    ]
)
