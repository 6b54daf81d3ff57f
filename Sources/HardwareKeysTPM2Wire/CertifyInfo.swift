package import FoundationEssentials
import HardwareKeysEncoding

/// A TPMS_ATTEST that TPM2_Certify made.
package struct CertifyInfo: Sendable {
    /// A restricted key signs nothing from outside that starts with TPM_GENERATED_VALUE.
    private static let generatedValue: UInt32 = 0xff54_4347
    private static let attestCertify: UInt16 = 0x8017
    private static let clockAndFirmwareByteCount = 25

    package let extraData: Data
    /// The name of the key that the TPM holds.
    package let name: Data

    /// The statement of a TPM that has no clock, and that hides the names of its keys' parents.
    package static func statement(certifying name: Data, extraData: Data) throws -> Data {
        let (header, noName) = (Data(bigEndian: generatedValue) + Data(bigEndian: attestCertify), try Data().sized)
        return try header + noName + extraData.sized + Data(count: clockAndFirmwareByteCount) + name.sized + noName
    }

    package init(parsing data: Data) throws {
        (extraData, name) = try ByteReader.parse(data) { reader in
            guard try reader.integer() == Self.generatedValue, try reader.integer() == Self.attestCertify else {
                throw Failure.malformed("The statement is not a TPM's certification of a key.")
            }
            _ = try reader.sized()  // qualifiedSigner
            let extraData = try reader.sized()
            _ = try reader.bytes(Self.clockAndFirmwareByteCount)
            let name = try reader.sized()
            _ = try reader.sized()  // qualifiedName
            return (extraData, name)
        }
    }
}
