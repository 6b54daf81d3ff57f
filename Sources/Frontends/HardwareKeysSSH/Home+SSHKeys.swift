import FoundationEssentials
import HardwareKeys
import HardwareKeysEncoding
public import HardwareKeysHome
import HardwareKeysProvenance
import HardwareKeysSealedStorage
import HardwareKeysSystem
import HardwareKeysTPM2

extension Home {
    /// Lets this home's SSH agent serve a signing key, also one that is running. It needs no hardware and no PIN.
    ///
    /// - Parameters:
    ///   - name: The key's name.
    ///   - confirming: Whether the agent asks before each use. To end that, remove the key and add it again.
    /// - Returns: False if the key had been added already, and in that way.
    @discardableResult
    public func addSSHKey(named name: String, confirming: Bool = false) async throws -> Bool {
        let key = try await keys.requiredSigningKey(named: name)
        return try await offload { try keys.files.withLock { try keys.offerToSSH(key, confirming: confirming) } }
    }

    /// The names of the keys that the SSH agent serves, sorted.
    public func sshKeyNames() async throws -> [String] { try await sshKeyNames { _ in } }

    /// Takes a key away from the SSH agent. The key itself stays.
    ///
    /// - Returns: Whether it had been added.
    @discardableResult
    public func removeSSHKey(named name: String) async throws -> Bool {
        guard try await offload({ try keys.files.contains(name) }) else { return false }
        let heirs = try await heirs()
        return try await offload {
            try settle(heirs)
            return try keys.files.withLock { try keys.withdrawFromSSH(name) }
        }
    }

    package func sshKeyNames(log: @escaping Log) async throws -> [String] {
        let heirs = try await heirs()
        return try await offload {
            var unsettled: [String] = []
            do {
                try settle(heirs)
                for (key, use) in heirs.leftOut {
                    log(
                        "The \(key.label) is used for \(use), so the SSH agent serves it no more. If SSH needs it, use \(step: .addSSHKey)."
                    )
                }
            } catch  where error.hardwareKeyCode == .storageFailure {
                unsettled = heirs.served.compactMap(\.name)  // A read-only home.
            }
            let names = try keys.namesOfferedToSSH() + unsettled
            return Set(names.map(\.utf8Data)).map { String(decoding: $0, as: UTF8.self) }.sortedByBytes()
        }
    }

    /// What becomes of the keys from the time when the agent served all. One that cannot be read is decided later.
    private struct Heirs {
        var served: [HardwareSigningKey] = []
        var leftOut: [(key: HardwareSigningKey, use: String)] = []
        var decided: Set<Data> = []
    }

    private func heirs() async throws -> Heirs {
        let inherited = try await offload { try keys.files.inheritedNames() }
        guard !inherited.isEmpty else { return Heirs() }
        let all = try await keys.allKeys().compactMap { try? $0.key.get() }
        let (approving, names) = (try await approvingKeys(among: all), Set(inherited.map(\.utf8Data)))
        return try await offload {
            var heirs = Heirs()
            for case let key? in all.map({ try? HardwareSigningKey($0) }) {
                guard let name = key.name, names.contains(name.utf8Data) else { continue }
                heirs.decided.insert(name.utf8Data)
                guard key.usage.contains(.signing), try !keys.isOfferedToSSH(key) else { continue }
                if try keys.files.isOffered(name) {
                    heirs.leftOut.append((key, "PKCS #11"))
                } else if try contents(of: HomePath.counters + "/" + key.publicKey.identifier.hex) != nil {
                    heirs.leftOut.append((key, "attestation"))
                } else if approving.contains(key.publicKey) {
                    heirs.leftOut.append((key, "approving"))
                } else {
                    heirs.served.append(key)
                }
            }
            return heirs
        }
    }

    private func approvingKeys(among all: [StoredKey]) async throws -> Set<AnyPublicKey> {
        var conditions = all.map(\.accessControl)
        if let vault = try? await vault()?.status() { conditions.append(vault.accessControl) }
        let authorities = (try? await bootApprovals.approvals().map(\.authority)) ?? []
        let signers = conditions.flatMap(\.approvingKeys) + authorities
        return Set(signers.map(AnyPublicKey.init))
    }

    private func settle(_ heirs: Heirs) throws {
        guard !heirs.decided.isEmpty else { return }
        try keys.files.withLock {
            // Another process may have settled them, and the user removed one since.
            let inherited = try keys.files.inheritedNames()
            let open = Set(inherited.map(\.utf8Data))
            for key in heirs.served where open.contains((key.name ?? "").utf8Data) { try keys.offerToSSH(key) }
            try keys.files.setInheritedNames(inherited.filter { !heirs.decided.contains($0.utf8Data) })
        }
    }
}

extension Home {
    /// For each key that has certificates. One that has not expired is enough.
    package func sshCertificateFindings() async -> [Checkup.Finding] {
        var findings: [Checkup.Finding] = []
        for name in (try? await offload({ try keys.files.names(with: KeyFiles.sshCertificateSuffix) })) ?? [] {
            guard let key = try? await keys.signingKey(named: name) else { continue }
            findings.append(
                await Checkup.find("SSH certificate of \(name.quoted)") {
                    let certificates = try await offload { try keys.sshCertificates(for: key).whole }
                    guard certificates.allSatisfy({ $0.hasExpired(at: Date()) }) else { return }
                    throw HardwareKeyError(
                        certificates.isEmpty ? .damaged : .expiredCertificate,
                        "It \(certificates.isEmpty ? "is damaged" : "has expired"). Install a new one, or remove \(try keys.files.path(name, suffix: KeyFiles.sshCertificateSuffix).quoted)."
                    )
                })
        }
        return findings
    }
}
