import Foundation
import HardwareKeys
import HardwareKeysTesting

/// Stands for a token or a remote service: its private keys stay in a folder, and the `openssl` command uses them.
struct FolderStore: HardwareKeyStore {
    let folder: URL
    let supportedConditions: AccessConditions = []

    func checkAvailability() throws {
        try FileManager.default.createDirectory(at: folder, withIntermediateDirectories: true)
    }

    /// The wrapped key is the usage, then the public key, which also names the private key's file.
    func createKey(_ request: KeyCreationRequest) throws -> Data {
        let pem = try openssl(["genpkey", "-algorithm", "EC", "-pkeyopt", "group:P-256"])
        let key = try P256PublicKey(parsing: openssl(["pkey", "-pubout"], input: pem))
        try checkAvailability()
        try pem.write(to: file(of: key))
        return [request.options.usage.rawValue] + key.x963Representation
    }

    func attributes(ofWrappedKey wrapped: Data) throws -> KeyAttributes {
        guard let usage = wrapped.first, let key = try? P256PublicKey(x963Representation: wrapped.dropFirst()) else {
            throw HardwareKeyError(.damaged, "The key is damaged. Restore it from a backup.")
        }
        return KeyAttributes(publicKey: key, options: KeyOptions(usage: KeyUsage(rawValue: usage)))
    }

    func sign(_ request: SigningRequest) throws -> P256Signature {
        try P256Signature(derRepresentation: use(request.wrappedKey, ["-sign"], input: request.digest))
    }

    func agree(_ request: AgreementRequest) throws -> SecretBytes {
        SecretBytes(
            try use(
                request.wrappedKey, ["-derive", "-peerkey", "/dev/stdin"],
                input: Data(request.peer.pemRepresentation.utf8)))
    }

    func randomBytes(count: Int) -> Data { Data((0..<count).map { _ in .random(in: 0...255) }) }

    private func file(of key: P256PublicKey) throws -> URL { folder.appending(path: try key.jwkThumbprint) }

    private func use(_ wrapped: Data, _ arguments: [String], input: Data) throws -> Data {
        try openssl(
            ["pkeyutl", "-inkey", file(of: attributes(ofWrappedKey: wrapped).publicKey).path] + arguments, input: input)
    }

    /// A real backend would do such blocking work on a queue of its own.
    private func openssl(_ arguments: [String], input: Data = Data()) throws -> Data {
        let (process, question, answer) = (Process(), Pipe(), Pipe())
        process.executableURL = URL(filePath: "/usr/bin/openssl")
        (process.arguments, process.standardInput, process.standardOutput) = (arguments, question, answer)
        try question.fileHandleForWriting.write(contentsOf: input)
        try question.fileHandleForWriting.close()
        try process.run()
        guard let output = try answer.fileHandleForReading.readToEnd() else {
            throw HardwareKeyError(.hardwareFailure, "openssl failed.")
        }
        return output
    }
}

for check in ConformanceCheck.all {
    try await check.run(on: FolderStore(folder: URL(filePath: "example-state/own-backend")))
    print("Passed:", check)
}
