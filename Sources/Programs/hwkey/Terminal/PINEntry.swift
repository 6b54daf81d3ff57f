import HardwareKeys
import HardwareKeysEncoding
import HardwareKeysProgram
import HardwareKeysSystem

enum PINEntry {
    static func ask(_ request: PINRequest, at place: Console.Place) async throws -> PIN? {
        let key = request.keyName?.quoted ?? "the key"
        let option = request.replacesPIN ? "--new-pin-file" : "--pin-file"
        let remedy = request.isNew ? "Give a new one with \(option)" : "Give \(option)"
        let unavailable = HardwareKeyError(
            .pinRequired,
            "A PIN is needed for \(key), and there is no terminal to ask on. \(remedy), or set SSH_ASKPASS.")
        func ask(_ question: String) async throws -> PIN? {
            try await Console.askSecret(question, at: place, unavailable: unavailable).map(
                PIN.init(bytes:))
        }
        guard request.isNew else { return try await ask(question(for: request)) }
        guard let first = try await ask("New PIN for \(key)"), let second = try await ask("Repeat the new PIN") else {
            return nil
        }
        guard first == second else {
            throw HardwareKeyError(.pinRequired, "The two PINs differ. Nothing was changed; try again.")
        }
        return first
    }

    static func securityKey(askedAt place: Console.Place, timeout: Duration?) -> any SecurityKey {
        let unavailable = HardwareKeyError(
            .notApproved, "The security key needs its own PIN, and there is no terminal to ask on. Set SSH_ASKPASS.")
        return Program.securityKey(timeout: timeout) {
            try await Console.askSecret("The security key's own PIN", at: place, unavailable: unavailable).map(
                PIN.init(bytes:))
        } announce: {
            Console.prompt($0)
        }
    }

    /// For one unlocking, in which it may be asked again after a wrong PIN.
    static func prompt(through dialog: Askpass, for program: String) -> AuthenticationContext.Prompt {
        let given = Locked<[PIN]>([])
        return { request in
            let typed = try await dialog.ask(
                "\(question(for: request)) for \(program)", firstLineOnly: true, forServer: true)
            guard let pin = try typed.map(PIN.init(bytes:)) else { return nil }
            // A script in the dialog's place would spend every try on one PIN.
            guard !given.withLock({ $0.contains(pin) }) else {
                throw HardwareKeyError(.pinRequired, "The same wrong PIN was given again, and was not tried.")
            }
            given.withLock { $0.append(pin) }
            return pin
        }
    }

    private static func question(for request: PINRequest) -> String {
        let warning = request.previousFailure.map { $0.inShell + " " } ?? ""
        return "\(warning)PIN for \(request.keyName?.quoted ?? "the key"), to \(request.reason)"
    }
}
