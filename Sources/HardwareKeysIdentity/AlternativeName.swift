import FoundationEssentials
import Glibc
import HardwareKeys
import HardwareKeysEncoding

/// A subject alternative name: a host name, an IP address, an email address or a URI.
public struct AlternativeName: Sendable {
    private static let tags: [String: UInt8] = ["email": 0x81, "dns": 0x82, "uri": 0x86, "ip": 0x87]

    let generalName: DER

    /// Reads one name: `DNS:example.com`, `IP:192.0.2.1`, `email:a@example.com` or `URI:spiffe://example/x`.
    ///
    /// Without a prefix, the kind is told from the form.
    public init(_ text: String) throws {
        let prefix = text.prefix { $0 != ":" }.lowercased()
        let hasPrefix = Self.tags[prefix] != nil && text.contains(":")
        let value = hasPrefix ? text.dropFirst(prefix.count + 1).trimmed : text.trimmed
        let address = Self.address(value)
        let kind =
            hasPrefix
            ? prefix : address != nil ? "ip" : value.contains(":") ? "uri" : value.contains("@") ? "email" : "dns"
        let isWellFormed =
            switch kind {
            case "ip": address != nil
            case "dns": value.allSatisfy { $0.isLetter || $0.isNumber || "-._*".contains($0) }
            case "email": value.count { $0 == "@" } == 1 && !value.contains(",")
            default:
                value.contains(":")
                    && !value.prefix { $0 != ":" }.contains { !$0.isLetter && !$0.isNumber && !"+-.".contains($0) }
            }
        guard isWellFormed, let tag = Self.tags[kind], (1...2048).contains(value.utf8.count),
            value.utf8.allSatisfy({ $0 > 32 && $0 < 127 })
        else {
            throw HardwareKeyError(
                .invalidInput,
                "\(text.quoted) is not one valid alternative name. Write DNS:, IP:, email: or URI: and one name in ASCII (Punycode for other scripts)."
            )
        }
        generalName = DER(tag, kind == "ip" ? address ?? Data() : value.utf8Data)
    }

    private static func address(_ text: String) -> Data? {
        var bytes = [UInt8](repeating: 0, count: 16)
        if inet_pton(AF_INET, text, &bytes) == 1 { return Data(bytes.prefix(4)) }
        return inet_pton(AF_INET6, text, &bytes) == 1 ? Data(bytes) : nil
    }
}
