import Foundation
import Testing

/// SwiftPM lets a target import anything that happens to be built, so the layers are checked here.
struct ImportRuleTests {
    private static let system: Set = ["FoundationEssentials", "Glibc", "Dispatch", "Synchronization"]
    /// Without the prefix HardwareKeys. A target may also import what its imports may, C libraries aside.
    private static let allowed: [String: Set<String>] = [
        "Encoding": [],
        "System": ["Encoding", "CSystem"],
        "Crypto": ["Encoding", "COpenSSL"],
        "SQLite": ["System", "CSQLite"],
        "": ["System", "Crypto"],
        "ECIES": [""],
        "SealedStorage": ["", "SQLite"],
        "Identity": [""],
        "TPM2Wire": ["Crypto"],
        "Attesting": ["", "TPM2Wire"],
        "TPM2": ["Attesting", "TPM2Wire", "CTSS", "CSystem"],
        "Attestation": ["Attesting", "TPM2Wire", "SQLite"],
        "Postgres": ["Attestation", "CPostgres"],
        "Testing": ["Attesting"],
        "Service": ["SealedStorage", "Attesting"],
        "FIDO2": ["", "CFIDO2"],
        "SSH": [""],
        "PKCS11": [""],
        "Age": ["ECIES"],
        "hwkey": ["Identity", "Postgres", "SSH", "Age", "CSystem", "Program"],
        "age-plugin-hwkey": ["Program", "Age"],
        "hwkey-pkcs11": ["Program", "CSystem", "CPKCS11"],
        "Home": ["TPM2", "SSH", "PKCS11", "Service", "Attestation"],
        "Kit": ["Home", "ECIES", "Identity", "FIDO2"],
        "Program": ["Home", "FIDO2", "CSystem", "CQuickStart"],
    ]

    private static func reachable(from target: String) -> Set<String> {
        let direct = allowed[target] ?? []
        return direct.reduce(direct) { $0.union(reachable(from: $1).filter { allowed[$0] != nil }) }
    }

    /// Encoding has no C and no I/O, and so not even Glibc.
    @Test func everyImportIsAllowed() throws {
        let sources = projectRoot.appending(path: "Sources")
        let files = try FileManager.default.subpathsOfDirectory(atPath: sources.path).filter { $0.hasSuffix(".swift") }
        #expect(files.count > 50)
        for file in files {
            let target = String(file.prefix { $0 != "/" }).replacing("HardwareKeys", with: "")
            let permitted = Self.reachable(from: target).union(
                target == "Encoding" ? ["FoundationEssentials"] : Self.system)
            for line in try String(contentsOf: sources.appending(path: file), encoding: .utf8).split(separator: "\n") {
                let words = line.split(separator: " ")
                guard words.count <= 4, words.dropLast().last == "import", let module = words.last else { continue }
                #expect(
                    permitted.contains(String(module).replacing("HardwareKeys", with: "")), "\(file) imports \(module)")
            }
        }
    }
}
