import FoundationEssentials
import HardwareKeys
import HardwareKeysEncoding
import HardwareKeysHome
import HardwareKeysSystem

extension Command {
    static let importCommands = [
        Command(
            "key import NAME FILE", "Bring an existing key into the TPM, which it cannot leave again.",
            details:
                "FILE is a P-256 private key as PKCS #8, SEC 1, OpenSSH's format or a JWK, or with --type hmac the key's very "
                + "bytes. It is left alone, and stays a copy.",
            options: [.keyType, .usage, .passphraseFile] + Option.access + [.ownerPasswordFile, .json],
            example: "hwkey key import laptop ~/.ssh/id_ecdsa", run: importKey)
    ]
}

private func importKey(_ call: Invocation) async throws {
    let options = KeyOptions(usage: try call.keyUsage(), accessControl: try await call.accessControl())
    let existing = try await call.existingKey(in: call.operand(1), for: options.usage)
    let key = try await call.interactiveHome.keys.createKeyOfAnyKind(named: call.name, options: options, from: existing)
    Console.say(
        "Imported the key \(call.name.quoted). Access control: \(key.accessControl). The original was left alone and is "
            + "still a copy, which works without the TPM. Delete it, or put it away.")
    try call.report(try KeyReport(key, changed: true)) { _ in [] }
}
