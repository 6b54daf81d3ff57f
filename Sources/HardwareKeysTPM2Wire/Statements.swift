package import FoundationEssentials
import HardwareKeysEncoding

/// What every TPMS_ATTEST starts with.
private enum StatementHeader {
    /// A restricted key signs nothing from outside that starts with TPM_GENERATED_VALUE.
    private static let generatedValue: UInt32 = 0xff54_4347
    private static let clockAndFirmwareByteCount = 25

    /// That of a TPM that has no clock, and that hides the names of its keys' parents.
    static func encode(type: UInt16, extraData: Data) throws -> Data {
        try Data(bigEndian: generatedValue) + Data(bigEndian: type) + Data().sized + extraData.sized
            + Data(count: clockAndFirmwareByteCount)
    }

    static func extraData(from reader: inout ByteReader, type: UInt16, called name: String) throws -> Data {
        guard try reader.integer() == generatedValue, try reader.integer() == type else {
            throw Failure.malformed("The statement is not a TPM's \(name).")
        }
        _ = try reader.sized()  // qualifiedSigner
        let extraData = try reader.sized()
        _ = try reader.bytes(clockAndFirmwareByteCount)
        return extraData
    }
}

/// A TPMS_ATTEST that TPM2_Certify made.
package struct CertifyInfo: Sendable {
    private static let type: UInt16 = 0x8017

    package let extraData: Data
    /// The name of the key that the TPM holds.
    package let name: Data

    /// For what stands in for a TPM in tests.
    package static func statement(certifying name: Data, extraData: Data) throws -> Data {
        try StatementHeader.encode(type: type, extraData: extraData) + name.sized + Data().sized
    }

    package init(parsing data: Data) throws {
        (extraData, name) = try ByteReader.parse(data) { reader in
            let extraData = try StatementHeader.extraData(
                from: &reader, type: Self.type, called: "certification of a key")
            let name = try reader.sized()
            _ = try reader.sized()  // qualifiedName
            return (extraData, name)
        }
    }
}
