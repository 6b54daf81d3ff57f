import FoundationEssentials
import Glibc
import HardwareKeys
import HardwareKeysEncoding

/// A subject alternative name: a host name, an IP address, an email address or a URI.
public struct AlternativeName: Sendable {
    private enum Kind: String {
        case email, dns, uri, ip

        init(toldFrom value: String) {
            if AlternativeName.address(value) != nil {
                self = .ip
            } else if value.contains(":") {
                self = .uri
            } else if value.contains("@") {
                self = .email
            } else {
                self = .dns
            }
        }

        var tag: UInt8 {
            switch self {
            case .email: 0x81
            case .dns: 0x82
            case .uri: 0x86
            case .ip: 0x87
            }
        }

        /// Nil unless `value` is a name of this kind.
        func encoding(of value: String) -> Data? {
            let isWellFormed: Bool
            switch self {
            case .ip: return AlternativeName.address(value)
            case .dns: isWellFormed = value.allSatisfy { $0.isLetter || $0.isNumber || "-._*".contains($0) }
            case .email: isWellFormed = value.count { $0 == "@" } == 1 && !value.contains(",")
            case .uri:
                let scheme = value.prefix { $0 != ":" }
                isWellFormed =
                    value.contains(":") && scheme.allSatisfy { $0.isLetter || $0.isNumber || "+-.".contains($0) }
            }
            return isWellFormed ? value.utf8Data : nil
        }
    }

    let generalName: DER

    /// Reads one name: `DNS:example.com`, `IP:192.0.2.1`, `email:a@example.com` or `URI:spiffe://example/x`.
    ///
    /// Without a prefix, the kind is told from the form.
    public init(_ text: String) throws {
        let prefix = text.prefix { $0 != ":" }.lowercased()
        let statedKind = text.contains(":") ? Kind(rawValue: prefix) : nil
        let value = statedKind == nil ? text.trimmed : text.dropFirst(prefix.count + 1).trimmed
        let kind = statedKind ?? Kind(toldFrom: value)
        let isPrintableASCII = value.utf8.allSatisfy { $0 > 32 && $0 < 127 }
        guard isPrintableASCII, (1...2048).contains(value.utf8.count), let encoding = kind.encoding(of: value) else {
            throw HardwareKeyError(
                .invalidInput,
                "\(text.quoted) is not one valid alternative name. Write DNS:, IP:, email: or URI: and one name in ASCII (Punycode for other scripts)."
            )
        }
        generalName = DER(kind.tag, encoding)
    }

    private static func address(_ text: String) -> Data? {
        var bytes = [UInt8](repeating: 0, count: 16)
        if inet_pton(AF_INET, text, &bytes) == 1 { return Data(bytes.prefix(4)) }
        return inet_pton(AF_INET6, text, &bytes) == 1 ? Data(bytes) : nil
    }
}
