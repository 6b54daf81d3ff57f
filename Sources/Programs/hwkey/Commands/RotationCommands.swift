import HardwareKeys
import HardwareKeysEncoding
import HardwareKeysHome
import HardwareKeysSSH
import HardwareKeysSealedStorage

extension Option {
    fileprivate static let prepare = Option(
        "prepare", help: "Only make the next key, so that it can be published before a later rotation puts it in force."
    )
}

extension Command {
    static let rotationCommands = [
        Command(
            "key rotate NAME", "Give a name a new key with the same conditions and PIN.",
            details:
                "The former keys still verify and decrypt. A key that is offered to other programs, has a certificate or approves for others is refused.",
            options: [.prepare, .ownerPasswordFile, .json], example: "hwkey key rotate tokens", run: rotateKey),
        Command(
            "key retire NAME", "Delete a name's former keys.",
            details:
                "What was encrypted to them is lost. Those that are revocable end with all their copies. On a terminal it asks first.",
            options: [.yes, .ownerPasswordFile, .json], example: "hwkey key retire tokens", run: retireKeys),
    ]
}

private func rotateKey(_ call: Invocation) async throws {
    let keys = try call.interactiveHome.keys.showingProgress
    let old = try await keys.requiredStoredKey(named: call.name)
    guard (try? await call.home.vault()?.status().accessControl.relies(on: old)) != true else {
        throw HardwareKeyError.usage(
            "The vault opens only with the approval of the \(old.label), so that was not rotated. Make a new key under another name."
        )
    }
    _ = try await call.home.sshKeyNames(log: Console.say)  // Marks the SSH keys of release 0.2.0 as such.
    let new = try await keys.addKey(to: call.name, isPresent: !call.has(.prepare))
    Console.say(
        call.has(.prepare)
            ? "The \(old.label) has a next key. `hwkey key public --format jwks` shows it."
            : "Rotated the \(old.label). Hand out its new public key, and back up again.")
    try call.report(try KeyReport(new.stored, changed: true)) { _ in [] }
}

private func retireKeys(_ call: Invocation) async throws {
    let (keys, name) = (call.home.keys, call.name.quoted)
    if !call.has(.yes), try keys.listing(of: call.name)?.formerCount ?? 0 > 0,
        try await !Console.confirmIfOnTerminal("Whatever was encrypted to the former keys of \(name) will be lost.")
    {
        throw HardwareKeyError(.notApproved, "The former keys of \(name) were not deleted.")
    }
    let count = try await keys.retireFormerKeys(named: call.name)
    Console.say("Former keys deleted: \(count).")
    try call.report(changed: count > 0)
}
