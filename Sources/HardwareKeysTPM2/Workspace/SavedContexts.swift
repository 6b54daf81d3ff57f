import FoundationEssentials
import HardwareKeysCrypto
import HardwareKeysEncoding
import HardwareKeysSystem
import HardwareKeysTPM2Wire

/// Objects as the TPM wrapped them for loading again, which spares each process deriving the parent and loading its key.
///
/// The TPM refuses them after a reboot. Each is encrypted under what names it, so a key's is of use only with the key's
/// file, and deleting that leaves no copy. They only save time: whatever goes wrong with one counts as its absence.
struct SavedContexts {
    struct Entry {
        fileprivate let path: String
        fileprivate let key: SecretBuffer
    }

    private static let nonceByteCount = 12
    /// Entries replace each other rather than pile up.
    private static let slotCount = 512

    private let device: String

    init(device: String) { self.device = device }

    func entry(forParentNamed name: Data) throws -> Entry? { try entry("parent", name) }

    func entry(for key: WrappedKey) throws -> Entry? {
        try entry("key", key.parent.name.sized + key.publicArea.encoded.sized + key.privateArea)
    }

    /// The folder is checked each time, since logging out removes it.
    private func entry(_ kind: String, _ identity: Data) throws -> Entry? {
        guard let folder = RuntimeFolder.path(named: "hwkey-contexts") else { return nil }
        let derived = try Hash.sha512.hmac("hwkey saved \(kind) v1 \(device)".utf8Data, key: identity)
        let slot = derived[32..<34].exposed.reduce(0) { $0 << 8 | Int($1) } % Self.slotCount
        return Entry(path: "\(folder)/\(kind)-\(slot)", key: derived[0..<32])
    }
}

extension SavedContexts.Entry {
    func read() -> Data? {
        guard let file = try? FileSystem.contents(of: path, limit: Limit.smallFile),
            file.count > SavedContexts.nonceByteCount
        else { return nil }
        let nonce = file.prefix(SavedContexts.nonceByteCount)
        return try? AEAD(.aes256GCM, key: key).open(file.dropFirst(nonce.count), nonce: nonce)
    }

    /// Returns whether it is kept.
    func write(_ contents: Data) throws -> Bool {
        let nonce = try OpenSSL.randomData(count: SavedContexts.nonceByteCount)
        let box = try AEAD(.aes256GCM, key: key).seal(contents, nonce: nonce)
        return (try? FileSystem.replace(path, with: nonce + box, keepingOwner: true)) != nil
    }

    func remove() { _ = try? FileSystem.remove(path) }
}
