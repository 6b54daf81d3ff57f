import FoundationEssentials
import HardwareKeysEncoding

/// Lays out rows in columns.
func table(_ rows: [[String]]) -> [String] {
    let widestColumn = 40
    var widths: [Int: Int] = [:]
    for row in rows {
        for (column, cell) in row.enumerated() {
            widths[column] = min(widestColumn, max(widths[column] ?? 0, cell.count))
        }
    }
    return rows.map { row in
        let padded = row.dropLast().enumerated().map { column, cell in
            cell + Help.spaces((widths[column] ?? 0) - cell.count)
        }
        return (padded + row.suffix(1)).joined(separator: "  ")
    }
}

extension JSON {
    /// JSON itself lets DEL, the C1 controls and direction marks through, and a terminal would obey them.
    static func terminalSafeText(_ value: some Encodable) throws -> String {
        var text = ""
        for scalar in String(decoding: try encode(value, pretty: true), as: UTF8.self).unicodeScalars {
            let isASCII = scalar.value < 0x7f
            if !isASCII, scalar == "\u{fffd}" || String(scalar).escaped != String(scalar) {
                text += "\\u" + Data(bigEndian: UInt16(truncatingIfNeeded: scalar.value)).hex
            } else {
                text.unicodeScalars.append(scalar)
            }
        }
        return text
    }
}
