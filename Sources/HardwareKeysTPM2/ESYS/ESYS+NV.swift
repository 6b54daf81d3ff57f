import CHardwareKeysTSS
import FoundationEssentials
import HardwareKeys
import HardwareKeysCrypto
import HardwareKeysEncoding
import HardwareKeysTPM2Wire

extension ESYS {
    private static let ownerRead: UInt32 = 1 << 17
    private static let authRead: UInt32 = 1 << 18
    private static let noDA: UInt32 = 1 << 25
    private static let written: UInt32 = 1 << 29

    /// The whole of an NV index, read in pieces of at most `pieceSize`. Nil when there is nothing to read.
    func readIndex(_ index: UInt32, pieceSize: Int, session: Handle) throws -> Data? {
        guard let resource = try resource(at: index) else { return nil }
        let handle = resource.handle
        defer { forget(handle) }
        var reader = ByteReader(resource.publicArea)
        _ = try reader.bytes(6)  // nvIndex and nameAlg
        let attributes = try reader.integer(UInt32.self)
        _ = try reader.sized()  // authPolicy
        let size = Int(try reader.integer(UInt16.self))
        // The index's own empty password is tried only where a failure would cost no try.
        let isSelfReadable = attributes & (Self.authRead | Self.noDA) == Self.authRead | Self.noDA
        guard attributes & Self.written != 0, isSelfReadable || attributes & Self.ownerRead != 0 else { return nil }

        var contents = Data()
        while contents.count < size {
            let count = min(size - contents.count, pieceSize)
            contents += try Arena.with { arena in
                let piece = arena.result(TPM2B_MAX_NV_BUFFER.self)
                try send(
                    Esys_NV_Read_Async(
                        context, isSelfReadable ? handle : Self.ownerHierarchy, handle, try using(session), Self.none,
                        Self.none, UInt16(count), UInt16(contents.count)))
                try finish(Esys_NV_Read_Finish(context, piece.slot))
                guard try piece.contents().count == count else {
                    throw HardwareKeyError.badResponse("its length is wrong")
                }
                return try piece.contents().exposed
            }
        }
        return contents
    }
}
