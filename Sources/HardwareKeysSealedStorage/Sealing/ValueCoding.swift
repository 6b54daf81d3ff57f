import FoundationEssentials
import HardwareKeys

/// `Data` is stored as it is and `String` as UTF-8, so that `hwkey` reads them. Everything else is JSON.
enum ValueCoding {
    static func encode(_ value: some Encodable) throws -> Data {
        if type(of: value as Any) == Data.self, let data = value as? Data { return data }
        if type(of: value as Any) == String.self, let text = value as? String { return Data(text.utf8) }
        let encoder = JSONEncoder()
        encoder.nonConformingFloatEncodingStrategy = .convertToString(
            positiveInfinity: "inf", negativeInfinity: "-inf", nan: "nan")
        return try encoder.encode(value)
    }

    static func decode<Value: Decodable>(_ type: Value.Type, from data: Data) throws -> Value {
        if type == Data.self, let value = data as? Value { return value }
        if type == String.self {
            guard let value = String(validating: data, as: UTF8.self) as? Value else {
                throw HardwareKeyError(.invalidInput, "The stored value is not UTF-8 text. Read it as Data.")
            }
            return value
        }
        let decoder = JSONDecoder()
        decoder.nonConformingFloatDecodingStrategy = .convertFromString(
            positiveInfinity: "inf", negativeInfinity: "-inf", nan: "nan")
        do {
            return try decoder.decode(type, from: data)
        } catch is DecodingError {
            // The decoder's own message may quote the secret.
            throw HardwareKeyError(
                .invalidInput, "The stored value is not a \(type). Read it as the type that was stored, or as Data.")
        }
    }
}
