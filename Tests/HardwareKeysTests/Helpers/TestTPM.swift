import Foundation
import HardwareKeys
import HardwareKeysEncoding
import HardwareKeysSystem
import HardwareKeysTPM2
import HardwareKeysTPM2Wire
import Testing

/// A standalone swtpm, with a tap in front of it and a store that goes through the tap.
final class TestTPM: Sendable {
    let scratch: Scratch
    let tap: Tap
    let approvals: BootApprovalDirectory
    /// It never lets go by itself, so the commands that it sends do not depend on timing.
    let store: TPM2KeyStore
    private let process = Locked<ChildProcess?>(nil)
    let hasCertificates: Bool

    /// The tap garbles responses, which tpm2-tss would print.
    private static let silence: Void = TPM2KeyStore.silenceTSSLog()

    private init(certificates: Bool) throws {
        Self.silence
        scratch = try Scratch()
        hasCertificates = certificates
        tap = try Tap(path: scratch["tap"].filePath, target: scratch["socket"].filePath)
        approvals = BootApprovalDirectory(at: scratch["approvals"])
        store = TPM2KeyStore(
            .tcti("swtpm:path=\(tap.path)"), bootApprovals: approvals, bootHistory: nil, timeout: .seconds(60),
            idleTime: .seconds(3600))
    }

    /// Runs `body`, then checks that closing the store leaves nothing loaded.
    static func with(
        certificates: Bool = false, sourceLocation: SourceLocation = #_sourceLocation,
        _ body: (TestTPM) async throws -> Void
    ) async throws {
        let tpm = try TestTPM(certificates: certificates)
        defer { tpm.tap.stop() }
        try await tpm.start()
        try await body(tpm)
        await tpm.store.close()
        #expect(try tpm.leftovers == 0, sourceLocation: sourceLocation)
        tpm.kill()
    }

    var location: TPM2KeyStore.Location { .tcti("swtpm:path=\(tap.path)") }

    func start() async throws {
        let null = try File(opening: "/dev/null", flags: O_RDWR)
        let script = projectRoot.appending(path: "swtpm-config/start").filePath
        let child = try ChildProcess(
            [script, scratch.url.filePath] + (hasCertificates ? [] : ["--no-certificates"]),
            files: [null, null, .standardError], inOwnGroup: true)
        process.withLock { $0 = child }
        try #require(try await eventually { (try? leftovers) != nil })
    }

    /// A power cut.
    func kill() { process.withLock { $0.take() }?.kill() }

    /// An orderly reboot, behind the store's back.
    func reboot() async throws {
        _ = try send(CommandCode.shutdown.rawValue, Data(count: 2))
        kill()
        try await start()
    }

    /// Runs tpm2-tools, and flushes the objects that they leave unless the store is in use.
    @discardableResult
    func tools(_ command: String, underLiveStore: Bool = false) async throws -> Data {
        if !underLiveStore { await store.close() }
        return try await shell(
            command + (underLiveStore ? "" : "\ntpm2_flushcontext -t"), in: scratch.url,
            environment: ["TPM2TOOLS_TCTI": "swtpm:path=\(scratch["socket"].filePath)"])
    }

    func extend(_ register: UInt32) throws {
        let password = Data(bigEndian: UInt32(9)) + Data(bigEndian: UInt32(0x4000_0009)) + Data(count: 5)
        let digests = Data(bigEndian: UInt32(1)) + Data(bigEndian: TPMAlgorithm.sha256) + Data(repeating: 1, count: 32)
        var command = TPMMessage.encode(code: 0x182, parameters: Data(bigEndian: register) + password + digests)
        command[1] = 2  // TPM_ST_SESSIONS
        try #require(TPMMessage.header(of: try tap.forward(command))?.code == 0)
    }

    /// Objects and sessions in the TPM, loaded or saved.
    var leftovers: Int {
        get throws {
            try [TPMHandle.firstTransient, TPMHandle.firstLoadedSession, TPMHandle.firstSavedSession].reduce(0) {
                $0 + (try capability(1, $1).count - 4) / 4
            }
        }
    }

    var failedTries: Int { get throws { Int(try capability(6, 0x20e)[11]) } }

    private func capability(_ kind: UInt32, _ first: UInt32) throws -> Data {
        Data(
            try send(
                CommandCode.getCapability.rawValue,
                Data(bigEndian: kind) + Data(bigEndian: first) + Data(bigEndian: UInt32(64))
            ).dropFirst(15))
    }

    private func send(_ code: UInt32, _ parameters: Data) throws -> Data {
        let response = try tap.forward(TPMMessage.encode(code: code, parameters: parameters))
        guard TPMMessage.header(of: response)?.code == 0 else { throw HardwareKeyError(.hardwareFailure, response.hex) }
        return response
    }
}
