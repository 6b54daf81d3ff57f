package import FoundationEssentials
package import HardwareKeysEncoding
package import HardwareKeysErrors

/// The frame around each small binary record: four letters, a version, the body and a SHA-256 of all that.
///
/// The checksum tells damage apart from a wrong key or a newer release. It is no defence against forgery.
package struct StoredFormat: Sendable {
    private let magic: Data
    private let version: UInt8
    private let readVersions: [UInt8]
    package let name: String

    /// `version` is the newest.
    package init(_ magic: String, version: UInt8, reading older: [UInt8] = [], name: String) {
        readVersions = older + [version]
        self.magic = magic.utf8Data
        self.version = version
        self.name = name
    }

    package func hasMagic(_ data: Data) -> Bool { data.starts(with: magic) }

    /// Whether `data` starts with this format's letters and a version that is read.
    package func isClaimed(by data: Data) -> Bool {
        hasMagic(data) && readVersions.contains(version(of: data))
    }

    package func version(of data: Data) -> UInt8 { data.dropFirst(magic.count).first ?? 0 }

    /// The record in a file that holds it as it is, as PEM or as Base64.
    package func bytes(inPasted contents: Data) throws -> Data {
        try Limit.check(contents.count, atMost: Limit.smallFile, "The \(name)")
        guard !hasMagic(contents) else { return contents }
        let text = contents.pastedText
        let blocks = try PEM.blocks(in: text).filter { hasMagic($0.contents) }
        guard blocks.count <= 1 else { throw Failure.malformed("The file holds more than one \(name). Give only one.") }
        return blocks.first?.contents ?? Data(anyBase64: text) ?? contents
    }

    package var header: Data { magic + [version] }

    package func frame(_ body: Data) throws -> Data {
        let content = header + body
        return content + (try Hash.sha256.digest(content))
    }

    /// - Parameter damaged: Makes the error for everything but a newer version, from a clause such as "it is empty".
    package func parse<Value>(
        _ data: Data, damaged: (String) -> any Error, body: (inout ByteReader) throws -> Value
    ) throws -> Value {
        let content = data.dropLast(Hash.sha256.byteCount)
        return try parse(start: data, damaged: damaged) {
            try Hash.sha256.digest(content) == data.dropFirst(content.count)
        } body: {
            try ByteReader.parse(content.dropFirst(header.count), body)
        }
    }

    /// For a record that is not in memory as a whole.
    package func parse<Value>(
        start: Data, damaged: (String) -> any Error, isWhole: () throws -> Bool, body: () throws -> Value
    ) throws -> Value {
        guard hasMagic(start) else { throw damaged(start.isEmpty ? "it is empty" : "it is no \(name)") }
        let found = version(of: start)
        // A later format may end differently, so its version counts before the checksum does.
        guard found == 0 || readVersions.contains(found) else { throw Failure.newerVersion(of: name, Int(found)) }
        guard found != 0, try isWhole() else { throw damaged("its checksum does not match") }
        do {
            return try body()
        } catch  where error.mayBlameInput && error.hardwareKeyCode != .newerVersion {
            throw damaged("its contents are not valid")
        }
    }
}

extension StoredFormat {
    /// For records that are nothing but a fixed number of byte strings.
    package func frame(fields: [Data]) throws -> Data {
        try frame(try fields.reduce(Data()) { try $0 + $1.prefixed(by: UInt32.self) })
    }

    package func fields(_ count: Int, in data: Data, code: HardwareKeyError.Code, remedy: Explanation) throws -> [Data]
    {
        try Limit.check(data.count, atMost: Limit.protocolMessage, "The \(name)")
        return try parse(data) {
            HardwareKeyError(code, advising: "The \(name) cannot be read: \($0). \(remedy)")
        } body: { reader in
            try (0..<count).map { _ in try reader.bytes(prefixedBy: UInt32.self) }
        }
    }
}
