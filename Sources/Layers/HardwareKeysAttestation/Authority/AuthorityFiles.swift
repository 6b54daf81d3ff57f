import FoundationEssentials
import Glibc
import HardwareKeys
import HardwareKeysCrypto
import HardwareKeysEncoding
import HardwareKeysSystem

/// An authority's folder.
struct AuthorityFiles {
    static let firstVersion = 1
    static let currentVersion = 3

    let folder: String
    var version: String { folder + "/version" }
    var root: AuthorityRoot.Files { .init(stem: folder + "/root") }
    var tlsRoot: AuthorityRoot.Files { .init(stem: folder + "/tls-root") }
    var tlsRootSignature: String { folder + "/tls-root.sig" }
    /// The roots of other authorities of the same fleet.
    var peers: String { folder + "/peers" }
    var sightings: String { folder + "/hosts" }
    var vendorRoots: String { folder + "/ek-roots" }
    var allowedKeys: String { folder + "/ek-allowed" }
    var restriction: String { folder + "/ek-only" }

    var usualKind: String { folder + "/ek-kind" }
    var revokedHosts: String { folder + "/revoked-hosts" }

    func revocation(of host: HostID) -> String { revokedHosts + "/" + host.text }
    func sighting(of host: HostID) -> String { sightings + "/" + host.text }
    func allowedKey(withDigest digest: Data) -> String { "\(allowedKeys)/\(digest.hex).pem" }

    var damaged: HardwareKeyError {
        HardwareKeyError(
            .damaged,
            "The authority in \(folder.quoted) is damaged, or its key cannot be read. Restore it from a backup.")
    }

    func checkIsFree() throws {
        guard try ([version] + root.all + tlsRoot.all).contains(where: FileSystem.exists) else { return }
        throw HardwareKeyError(
            .alreadyExists, "\(folder.quoted) holds an authority, or a part of one. Choose another folder.")
    }

    func checkIsNotRevoked(_ host: HostID) throws {
        if try FileSystem.exists(revocation(of: host)) { throw HardwareKeyError.revoked(host) }
    }

    /// An empty folder does not survive every kind of copy, so it may be missing.
    func certificates(in folder: String, adding more: [Certificate] = []) throws -> TrustedRoots {
        let contents = try FileSystem.exists(folder) ? TrustedRoots.files(at: folder) : []
        return try TrustedRoots(encodings: more.map(\.der) + contents.flatMap(Certificate.encodings(in:)))
    }

    /// Of the files that are named by a digest, only one is read, so that a long list costs little.
    func allows(keyWithDigest digest: Data) throws -> Bool {
        func hasKey(_ path: String) throws -> Bool {
            try TrustedRoots.files(at: path).flatMap(EndorsementPolicy.keys(in:)).contains {
                try Hash.sha256.digest($0) == digest
            }
        }
        let own = allowedKey(withDigest: digest)
        if try FileSystem.exists(own), try hasKey(own) { return true }
        return try FileSystem.names(in: allowedKeys).contains { name in
            let path = allowedKeys + "/" + name
            let isNamedByDigest =
                Data(hex: name.prefix(64)).map { $0.count == digest.count && allowedKey(withDigest: $0) == path }
                ?? false
            return try !isNamedByDigest && hasKey(path)
        }
    }

    /// It is opened for each line, so it can be rotated at any time.
    func log(_ line: String) throws {
        let path = folder + "/log"
        if try !FileSystem.exists(path) { _ = try FileSystem.create(path, with: Data()) }
        try File(opening: path, flags: O_WRONLY | O_APPEND).write("\(Date().formatted(.iso8601)) \(line)\n".utf8Data)
    }

    /// The version comes first, so that no crash leaves a rule that an older release would ignore.
    func addRule(_ text: String, at path: String) throws {
        try raiseVersion()
        try FileSystem.replace(path, with: text.utf8Data)
    }

    func raiseVersion() throws { try FileSystem.replace(version, with: "\(Self.currentVersion)\n".utf8Data) }
}
