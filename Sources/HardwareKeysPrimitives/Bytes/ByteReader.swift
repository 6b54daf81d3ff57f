package import FoundationEssentials

/// A bounds-checked cursor over big-endian data.
package struct ByteReader {
    private let data: Data
    private var position: Int

    package init(_ data: Data) {
        self.data = data
        position = data.startIndex
    }

    /// Runs `body`, which must consume all of `data`.
    package static func parse<Value>(_ data: Data, _ body: (inout ByteReader) throws -> Value) throws -> Value {
        var reader = ByteReader(data)
        let value = try body(&reader)
        guard reader.isAtEnd else { throw Failure.malformed("There are extra bytes after the end of the data.") }
        return value
    }

    package var remainingCount: Int { data.endIndex - position }
    package var isAtEnd: Bool { remainingCount == 0 }
    package var nextByte: UInt8? { isAtEnd ? nil : data[position] }

    /// The result is indexed from zero.
    package mutating func bytes(_ count: Int) throws -> Data { Data(try slice(count)) }

    package mutating func rest() -> Data {
        defer { position = data.endIndex }
        return Data(data[position...])
    }

    package mutating func integer<Value: FixedWidthInteger & UnsignedInteger>(_: Value.Type = Value.self) throws
        -> Value
    {
        try slice(Value.bitWidth / 8).reduce(0) { $0 << 8 | Value($1) }
    }

    package mutating func bytes(prefixedBy length: (some FixedWidthInteger & UnsignedInteger).Type) throws -> Data {
        try bytes(Int(clamping: try integer(length)))
    }

    package mutating func text(prefixedBy length: (some FixedWidthInteger & UnsignedInteger).Type) throws -> String {
        guard let text = String(validating: try bytes(prefixedBy: length), as: UTF8.self) else {
            throw Failure.malformed("A text field is not UTF-8.")
        }
        return text
    }

    package mutating func flag() throws -> Bool {
        let byte = try integer(UInt8.self)
        guard byte <= 1 else { throw Failure.malformed("A flag is neither 0 nor 1.") }
        return byte == 1
    }

    private mutating func slice(_ count: Int) throws -> Data {
        guard count >= 0, count <= remainingCount else { throw Failure.malformed("The data ends too early.") }
        defer { position += count }
        return data[position..<position + count]
    }
}
