package import FoundationEssentials

extension Data {
    /// Text that has a byte order mark, as UTF-8 without one. Anything else stays as it is.
    package var normalizedText: Data {
        if starts(with: [0xef, 0xbb, 0xbf]) { return dropFirst(3) }
        guard starts(with: [0xff, 0xfe]) || starts(with: [0xfe, 0xff]), count.isMultiple(of: 2) else { return self }
        return String(data: self, encoding: .utf16)?.utf8Data ?? self
    }

    /// What to add to a complaint about these bytes, if they are no text that is read.
    package var adviceOnEncoding: String {
        let text = normalizedText
        return text.contains(0) || String(validating: text, as: UTF8.self) == nil
            ? " If it is text, it is not UTF-8: save it as that." : ""
    }

    /// This file's text, without what editors, shells and web pages add around and inside it.
    package var pastedText: String {
        var text = String.UnicodeScalarView()
        for scalar in String(decoding: normalizedText, as: UTF8.self).unicodeScalars {
            switch scalar {
            case "\u{feff}", "\u{200b}", "\u{1a}": continue
            case "\r", "\u{85}", "\u{2028}": text.append("\n")
            case "\u{a0}", "\u{202f}", "\u{3000}": text.append(" ")
            default: text.append(scalar)
            }
        }
        return String(text).trimmed
    }

    package var withoutFinalNewline: Data {
        if suffix(2).elementsEqual("\r\n".utf8) { return dropLast(2) }
        if last == UInt8(ascii: "\n") { return dropLast() }
        return self
    }
}

extension StringProtocol {
    package var trimmed: String {
        guard let first = firstIndex(where: { !$0.isWhitespace }), let last = lastIndex(where: { !$0.isWhitespace })
        else { return "" }
        return String(self[first...last])
    }

    /// Safe to show on one line of a terminal: control and direction characters become escapes.
    package var escaped: String {
        unicodeScalars.reduce(into: "") { result, scalar in
            switch scalar.value {
            case 0x5c: result += "\\\\"
            case 0x0a: result += "\\n"
            case 0x09: result += "\\t"
            case 0..<0x20, 0x7f...0x9f, 0x61c, 0x200b, 0x200e, 0x200f, 0x2028...0x202e, 0x2066...0x2069, 0xfeff:
                result += "\\u{\(String(scalar.value, radix: 16))}"
            default: result.unicodeScalars.append(scalar)
            }
        }
    }

    /// Nothing in the text can pass for the end of the quotation.
    package var quoted: String {
        "\"" + escaped.unicodeScalars.reduce(into: "") { $0 += $1 == "\"" ? "\\\"" : String($1) } + "\""
    }
}

extension Sequence where Element: StringProtocol {
    /// In the order of their UTF-8 bytes, which no locale changes.
    package func sortedByBytes() -> [Element] { sorted { $0.utf8.lexicographicallyPrecedes($1.utf8) } }
}
