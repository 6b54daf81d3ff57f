package import FoundationEssentials

package enum JSON {
    /// Keys are sorted, so equal values give equal bytes.
    package static func encode(_ value: some Encodable, pretty: Bool = false) throws -> Data {
        let encoder = JSONEncoder()
        encoder.outputFormatting = [.sortedKeys, .withoutEscapingSlashes, pretty ? .prettyPrinted : []]
        encoder.dateEncodingStrategy = .iso8601
        return try encoder.encode(value)
    }

    /// Decodes a file as people save it. Nil when it is not JSON of that shape.
    package static func decode<Value: Decodable>(_ type: Value.Type, from data: Data) throws -> Value? {
        let text = Data(data.normalizedText)
        try checkNesting(text)
        return try? JSONDecoder().decode(type, from: text)
    }

    private static func checkNesting(_ text: Data) throws {
        var (depth, isInString, isEscaped) = (0, false, false)
        for byte in text {
            switch Unicode.Scalar(byte) {
            case _ where isEscaped: isEscaped = false
            case "\\": isEscaped = true
            case "\"": isInString.toggle()
            case "{", "[": depth += isInString ? 0 : 1
            case "}", "]": depth -= isInString ? 0 : 1
            default: break
            }
            guard depth <= Limit.nesting else {
                throw Failure.make(.tooLarge, "The JSON is nested deeper than the limit of \(Limit.nesting) levels.")
            }
        }
    }
}
