import FoundationEssentials
import HardwareKeysEncoding
import HardwareKeysSystem

/// An authority's folder.
struct AuthorityFiles {
    static let firstVersion = 1
    /// With a restriction or a revoked host, which release 0.1.0 would pass over.
    static let restrictedVersion = 2

    let folder: String
    var version: String { folder + "/version" }
    var root: String { folder + "/root.pem" }
    var key: String { folder + "/root.key" }
    var vendorRoots: String { folder + "/ek-roots" }
    var allowedKeys: String { folder + "/ek-allowed" }
    var restriction: String { folder + "/ek-only" }

    func revocation(of host: HostID) -> String { folder + "/revoked-hosts/" + host.text }

    /// The version comes first, so that no crash leaves a rule that an older release would ignore.
    func addRule(_ text: String, at path: String) throws {
        try FileSystem.replace(version, with: "\(Self.restrictedVersion)\n".utf8Data)
        try FileSystem.replace(path, with: text.utf8Data)
    }
}
