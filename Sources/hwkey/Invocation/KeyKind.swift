import FoundationEssentials
import HardwareKeys
import HardwareKeysCrypto
import HardwareKeysEncoding
import HardwareKeysSystem

extension Option {
    static let keyType = Option("type", "p256|hmac", help: "p256 by default.")
    static let usage = Option(
        "usage", "sign|agree|both|mac|derive",
        help:
            "What the key may do: for p256 both by default, where decrypting is agreeing; for hmac mac, or else derive."
    )
}

extension KeyUsage {
    fileprivate static let words: [KeyUsage: String] = [
        .signing: "sign", .agreement: "agree", [.signing, .agreement]: "both", .mac: "mac",
        .derivation: "derive",
    ]

    var word: String { Self.words[self] ?? description }
    var typeWord: String { isOfHMACKey ? "hmac" : "p256" }
}

extension Invocation {
    /// What --type and --usage ask for.
    func keyUsage() throws -> KeyUsage {
        let type = self[.keyType] ?? "p256"
        guard let usage = KeyUsage.words.first(where: { $0.value == self[.usage] })?.key else {
            return type == "hmac" ? .mac : [.signing, .agreement]
        }
        guard usage.typeWord == type else {
            throw HardwareKeyError.usage("--usage \(usage.word) goes with --type \(usage.typeWord).")
        }
        return usage
    }
}
