import CHardwareKeysPKCS11
import FoundationEssentials
import HardwareKeysCryptoki

/// Reads and fills the memory that the C functions are pointed to.
enum Arguments {
    /// CK_UNAVAILABLE_INFORMATION.
    static let unavailable = UInt.max

    static func required<Value>(_ pointer: UnsafeMutablePointer<Value>?) throws -> UnsafeMutablePointer<Value> {
        guard let pointer else { throw ReturnValue(CKR_ARGUMENTS_BAD) }
        return pointer
    }

    static func array<Value>(_ start: UnsafeMutablePointer<Value>?, _ count: UInt) throws
        -> UnsafeMutableBufferPointer<Value>
    {
        guard let count = Int(exactly: count), start != nil || count == 0 else { throw ReturnValue(CKR_ARGUMENTS_BAD) }
        return UnsafeMutableBufferPointer(start: start, count: count)
    }

    static func bytes(_ start: UnsafeMutablePointer<UInt8>?, _ count: UInt) throws -> UnsafeRawBufferPointer {
        UnsafeRawBufferPointer(try array(start, count))
    }

    static func template(_ start: UnsafeMutablePointer<CK_ATTRIBUTE>?, _ count: UInt) throws -> Template {
        try array(start, count).map {
            ($0.type, Data(try bytes($0.pValue?.assumingMemoryBound(to: UInt8.self), $0.ulValueLen)))
        }
    }

    /// Follows the rule for results of variable length: without a place, or with too little room, only tell how much.
    ///
    /// - Parameter make: Called only when the result has room.
    static func give<Value>(
        _ count: Int, to place: UnsafeMutablePointer<Value>?, room: UnsafeMutablePointer<UInt>?,
        _ make: () throws -> some Collection<Value>
    ) throws {
        let room = try required(room)
        let hasRoom = room.pointee >= count
        room.pointee = UInt(count)
        guard let place else { return }
        guard hasRoom else { throw ReturnValue(CKR_BUFFER_TOO_SMALL) }
        _ = UnsafeMutableBufferPointer(start: place, count: count).update(from: try make())
    }

    /// Text in a fixed field is padded with spaces, and has no zero at its end.
    static func fill<Field>(_ field: inout Field, with text: String) {
        withUnsafeMutableBytes(of: &field) { bytes in
            bytes.initializeMemory(as: UInt8.self, repeating: UInt8(ascii: " "))
            bytes.copyBytes(from: text.utf8.prefix(bytes.count))
        }
    }
}
