package import FoundationEssentials
import HardwareKeysCrypto
import HardwareKeysEncoding

/// All the keys of one name. They share a file, so that every change is atomic.
///
/// The file of a name that has only ever had one key is that key's wrapped form.
package struct KeyVersions: Sendable {
    package struct Version: Sendable {
        package var wrapped: Data
        /// Nil for the only key of a name, whose time is in a file beside it.
        var created: Date?
    }

    private static let format = StoredFormat("HWKX", version: 1, name: "key set")

    package var present: Version
    var next: Version?
    /// The newest first.
    var former: [Version] = []

    package init(parsing file: Data) throws {
        guard Self.format.hasMagic(file) else {
            present = Version(wrapped: file)
            return
        }
        self = try Self.format.parse(file, damaged: HardwareKeyError.damagedKey) { try KeyVersions(from: &$0) }
    }

    private init(from reader: inout ByteReader) throws {
        func version() throws -> Version {
            let seconds = try reader.integer(UInt64.self)
            return Version(
                wrapped: try reader.bytes(prefixedBy: UInt32.self),
                created: Date(timeIntervalSince1970: Double(seconds)))
        }
        let hasNext = try reader.flag()
        present = try version()
        next = hasNext ? try version() : nil
        while !reader.isAtEnd { former.append(try version()) }
    }

    package var all: [Version] { [present] + former + [next].compactMap(\.self) }

    package func encoded() throws -> Data {
        guard present.created != nil else { return present.wrapped }
        var body = Data([next == nil ? 0 : 1])
        for version in [present] + [next].compactMap(\.self) + former {
            body.append(bigEndian: UInt64((version.created ?? Date()).wholeSeconds))
            try body.append(version.wrapped, prefixedBy: UInt32.self)
        }
        return try Self.format.frame(body)
    }

    /// The same keys, each wrapped in another way.
    package func rewrapped(by rewrap: (Data) async throws -> Data) async throws -> KeyVersions {
        var new = self
        new.present.wrapped = try await rewrap(present.wrapped)
        if let next { new.next?.wrapped = try await rewrap(next.wrapped) }
        for index in former.indices { new.former[index].wrapped = try await rewrap(former[index].wrapped) }
        return new
    }
}
