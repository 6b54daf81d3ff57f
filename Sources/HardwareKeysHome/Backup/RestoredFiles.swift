import FoundationEssentials
import HardwareKeys
import HardwareKeysEncoding
import HardwareKeysSystem

/// Writes a backup's files into a home, and can take them back.
///
/// A file that is there with the same contents counts as written, so a restore that was killed can be run again.
final class RestoredFiles: Sendable {
    private let home: Home
    private let made = Locked((files: [String](), folders: [String]()))

    init(home: Home) { self.home = home }

    var hasWritten: Bool { made.withLock { !$0.files.isEmpty } }

    func checkNothingIsInTheWay(of archive: BackupArchive) throws {
        for name in archive.files.keys.sortedByBytes() {
            if let present = try home.contents(of: name), present != archive.files[name] { throw taken(name) }
        }
        // These would be taken for part of what is restored.
        var strays = [HomePath.keychain, HomePath.registry].filter { archive.files[$0] != nil }.map {
            $0 + "-journal"
        }
        if archive.files[HomePath.vault] != nil, archive.files[HomePath.keychain] == nil {
            strays.append(HomePath.keychain)
        }
        for name in strays where try FileSystem.exists(try home.path(inside: name)) { throw taken(name) }
    }

    /// The keychain goes first and its vault last. Between the two, reading a secret is an error rather than nil.
    func write(_ files: [String: Data]) throws {
        let (first, last) = (HomePath.keychain, HomePath.vault)
        for name in [first] + files.keys.filter({ $0 != first && $0 != last }).sortedByBytes() + [last] {
            guard let contents = files[name] else { continue }
            try Task.checkCancellation()
            let path = try home.path(inside: name)
            try noteMissingFolders(above: path)
            if try FileSystem.create(path, with: contents) {
                made.withLock { $0.files.append(path) }
            } else if try home.contents(of: name) != contents {
                throw taken(name)
            }
        }
    }

    func undo() {
        let (files, folders) = made.withLock { $0 }
        for path in files.reversed() { _ = try? FileSystem.remove(path) }
        for folder in folders.sorted(by: { $0.count > $1.count }) { FileSystem.removeEmptyFolder(folder) }
    }

    private func noteMissingFolders(above path: String) throws {
        var folder = FileSystem.folder(of: path)
        while try !FileSystem.exists(folder) {
            made.withLock { [folder] in $0.folders.append(folder) }
            folder = FileSystem.folder(of: folder)
        }
    }

    private func taken(_ name: String) -> HardwareKeyError {
        HardwareKeyError(
            .alreadyExists,
            "\(home.folder.filePath.quoted) has a \(name.quoted) of its own, so nothing was restored. Move that away, or name "
                + "a new home with `Home(at:)`.")
    }
}
