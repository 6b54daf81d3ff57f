import FoundationEssentials
import HardwareKeysCrypto
import HardwareKeysEncoding
import HardwareKeysSystem

/// A file's own time would not outlast a copy, a restore or a new PIN.
extension KeyFiles {
    private static let timeFormat = StoredFormat("HWKZ", version: 1, name: "key's time of creation")

    /// Hold the folder's lock.
    func noteCreation(of name: String, at date: Date) throws {
        try FileSystem.replace(
            try path(name, suffix: Self.timeSuffix),
            with: try Self.timeFormat.frame(Data(bigEndian: UInt64(date.wholeSeconds))))
    }

    /// For a key that has no note, as those of earlier releases, it is when its file was written.
    func creationTime(of name: String) throws -> Date {
        let noted = try FileSystem.contents(of: try path(name, suffix: Self.timeSuffix), limit: Limit.smallFile).flatMap
        { file in
            try unlessMalformed {
                try Self.timeFormat.parse(file, damaged: Failure.malformed) { try $0.integer(UInt64.self) }
            }
        }
        return try noted.map { Date(timeIntervalSince1970: Double($0)) } ?? FileSystem.modificationTime(of: path(name))
    }
}
