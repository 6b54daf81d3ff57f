package import FoundationEssentials
package import HardwareKeys
import HardwareKeysEncoding
import HardwareKeysSystem

extension KeyDirectory {
    private static let certificateType = P256PublicKey.sshKeyType + "-cert-v01@openssh.com"

    /// Keeps what `ssh-keygen -s` wrote beside the key, as NAME-cert.pub.
    package func installSSHCertificate(_ contents: Data, for key: HardwareKey) throws {
        let line = "\(Self.certificateType) \(try Self.certificate(in: contents, for: key).base64EncodedString())\n"
        try FileSystem.replace(try certificatePath(key), with: line.utf8Data)
    }

    func sshCertificate(for key: HardwareKey) throws -> Data? {
        try FileSystem.contents(of: try certificatePath(key), limit: Limit.smallFile).map {
            try Self.certificate(in: $0, for: key)
        }
    }

    private func certificatePath(_ key: HardwareKey) throws -> String {
        try files.path(key.name ?? "", suffix: KeyFiles.sshCertificateSuffix)
    }

    private static func certificate(in contents: Data, for key: HardwareKey) throws -> Data {
        let words = contents.pastedText.split(whereSeparator: \.isWhitespace).drop { $0 != certificateType }
        guard let blob = words.dropFirst().first.flatMap({ Data(anyBase64: String($0)) }),
            blob.dropFirst(4).starts(with: certificateType.utf8)
        else {
            throw HardwareKeyError(
                .invalidInput,
                "This is not an SSH certificate for a P-256 key. Give the -cert.pub file that `ssh-keygen -s` wrote.")
        }
        guard try P256PublicKey(sshBlob: blob) == key.publicKey else {
            throw HardwareKeyError(
                .invalidInput, "The certificate is not for the \(key.label). Have its public key signed.")
        }
        return blob
    }
}
