import FoundationEssentials
import HardwareKeys
import HardwareKeysCrypto
import HardwareKeysEncoding
import HardwareKeysSystem

extension AttestationAuthority {
    /// The PEM certificate that TLS peers must trust.
    public var tlsRootCertificate: String {
        get throws { try tlsRoot(creatingIfMissing: true).root.certificate.pem }
    }

    /// Lets a host have TLS certificates. It replaces whatever the host was admitted with before.
    ///
    /// - Parameters:
    ///   - hostID: The host's id.
    ///   - admission: Its names, and what it must prove.
    ///   - registry: Where hosts are kept. Several authorities can share one.
    ///   - unseen: Allows a host that has not enrolled yet. Otherwise that throws `notFound`.
    public func admit(hostID: String, with admission: Admission, in registry: SQLRegistry, unseen: Bool = false)
        async throws
    {
        _ = try await admit(hostID: hostID, in: registry, unseen: unseen) { _ in admission }
    }

    /// Returns whether anything changed.
    package func admit(
        hostID: String, in registry: SQLRegistry, unseen: Bool, _ change: @Sendable (Admission?) -> Admission
    ) async throws -> Bool {
        let host = try HostID(parsing: hostID)
        guard try await knows(host, in: registry) || unseen else {
            throw HardwareKeyError(
                .notFound,
                advising:
                    "No host \(host.text) has enrolled here, so none was admitted. Check the id. If it is right, give \(step: .unseen)."
            )
        }
        try await offload {
            try files.checkIsNotRevoked(host)
            _ = try tlsRoot(creatingIfMissing: true)
        }
        return try await registry.changeAdmission(of: host, change)
    }

    /// Like ``revoke(hostID:unseen:)``, and also for all other authorities and verifiers that share the registry.
    public func revoke(hostID: String, in registry: SQLRegistry, unseen: Bool = false) async throws {
        let isKnown = try await knows(HostID(parsing: hostID), in: registry)
        try await offload { try revoke(hostID: hostID, unseen: isKnown || unseen) }
        try await registry.revoke(hostID: hostID, unseen: true)
    }

    /// All that this authority or the registry knows of, by id.
    package func hosts(in registry: SQLRegistry) async throws -> [Host] {
        var hosts = Dictionary(try await registry.authoritysHosts().map { ($0.hostID, $0) }) { first, _ in first }
        let (seen, revoked) = try await offload {
            (try FileSystem.names(in: files.sightings), try FileSystem.names(in: files.revokedHosts))
        }
        for id in seen + revoked where hosts[id] == nil && (try? HostID(parsing: id)) != nil {
            hosts[id] = Host(hostID: id)
        }
        for id in revoked { hosts[id]?.isRevoked = true }
        return hosts.values.sorted { $0.hostID < $1.hostID }
    }

    /// An authority that has only ever enrolled hosts may have none yet. A key that is there is never replaced.
    func tlsRoot(creatingIfMissing: Bool) throws -> TLSRoot {
        if creatingIfMissing, !root.isInHardware, try !FileSystem.exists(files.tlsRoot.certificate) {
            try FileSystem.withLockedFolder(files.folder, timeout: Wait.usualTimeout) {
                guard try !files.tlsRoot.all.contains(where: FileSystem.exists) else { return }
                try TLSRoot(key: nil, vouchedForBy: root).write(to: files)
            }
        }
        return try TLSRoot(in: files, keys: keys)
    }

    private func knows(_ host: HostID, in registry: SQLRegistry) async throws -> Bool {
        if try await registry.knows(host) { return true }
        return try await offload { try knows(host) }
    }
}
