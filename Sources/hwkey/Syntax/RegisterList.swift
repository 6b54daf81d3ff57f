import FoundationEssentials
import HardwareKeys
import HardwareKeysEncoding

/// The value of `--pcrs`, as in `7,11=HEX`.
struct RegisterList {
    private(set) var given: [Int: Data] = [:]
    /// Named without a value, and so to be read from the TPM.
    private(set) var present: Set<Int> = []

    init(parsing list: String) throws {
        let parts = list.lowercased().trimmed.split(separator: ":", maxSplits: 1)
        if parts.count == 2, parts[0] != "sha256" {
            throw HardwareKeyError.usage("Only the SHA-256 bank can be used. Write --pcrs as 7,11 or 7=HEX.")
        }
        for entry in (parts.last ?? "").split(whereSeparator: { ",+ \n".contains($0) }) { try add(entry) }
    }

    private mutating func add(_ entry: Substring) throws {
        let malformed = HardwareKeyError.usage(
            "\(entry.quoted) in --pcrs is malformed or repeated. Write it as 7,11 or 7=HEX.")
        let parts = entry.split(separator: "=", maxSplits: 1, omittingEmptySubsequences: false)
        guard let index = Int(parts[0]), given[index] == nil else { throw malformed }
        guard parts.count == 2 else {
            present.insert(index)
            return
        }
        guard !present.contains(index), let value = Data(hex: parts[1]) else { throw malformed }
        given[index] = value
    }
}
