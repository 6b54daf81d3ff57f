import FoundationEssentials
import Glibc
import HardwareKeys
import HardwareKeysEncoding
import HardwareKeysSystem
import HardwareKeysTPM2
import Synchronization

/// One run of a command: its arguments, and the files, keys and TPM that they name.
final class Invocation: Sendable {
    let home: Home
    private let arguments: Arguments
    private let hasUsedStandardInput = Atomic(false)
    private let givenPIN = Locked<PIN?>(nil)

    init(_ arguments: Arguments) throws {
        self.arguments = arguments
        home = try Home(
            folder: arguments.options[Option.home.name]?.first, tpm: arguments.options[Option.tpm.name]?.first,
            timeout: .seconds(
                try Self.number(arguments.options[Option.timeout.name]?.first, "--timeout", in: 1...86400) ?? 30))
    }

    var store: TPM2KeyStore { home.store }
    var operands: [String] { arguments.operands }
    /// The first operand. The parser has checked that it is there.
    var name: String { operand(0) ?? "" }

    func operand(_ index: Int) -> String? { operands.dropFirst(index).first }
    func values(of option: Option) -> [String] { arguments.options[option.name] ?? [] }
    func has(_ option: Option) -> Bool { !values(of: option).isEmpty }
    subscript(option: Option) -> String? { values(of: option).first }

    func number(_ option: Option, in range: ClosedRange<Int>) throws -> Int? {
        try Self.number(self[option], "--" + option.name, in: range)
    }

    static func number(_ text: String?, _ subject: String, in range: ClosedRange<Int>) throws -> Int? {
        guard let text else { return nil }
        guard let number = Int(text.trimmed), range.contains(number) else {
            throw HardwareKeyError.usage(
                "\(subject) must be a whole number from \(range.lowerBound) to the limit of \(range.upperBound).")
        }
        return number
    }

    func input(_ path: String?) throws -> File {
        if let path, path != "-" { return try File(opening: path) }
        guard !hasUsedStandardInput.exchange(true, ordering: .relaxed) else {
            throw HardwareKeyError.usage("Standard input can stand for only one file. Name the others.")
        }
        return .standardInput
    }

    /// For a file of secrets. Someone may have given the secret itself, so the error does not repeat it.
    func secretInput(_ path: String?, _ subject: String) throws -> File {
        do {
            return try input(path)
        } catch let error as HardwareKeyError where error.backendStatus == UInt32(ENOENT) {
            throw HardwareKeyError(
                .storageFailure,
                "Could not open \(subject): No such file. Give a file's path; a secret is never an argument.")
        }
    }

    func contents(_ path: String?, limit: Int = Limit.smallFile, _ subject: String) throws -> Data {
        try input(path).readToEnd(limit: limit, subject)
    }

    func output(_ content: Output.Content) throws -> Output { try Output(path: self[.output], content) }

    /// Writes `value` as JSON if that was asked for, and `text` otherwise.
    func report(_ value: some Encodable, _ text: (_ isTerminal: Bool) throws -> [String]) throws {
        let output = try output(.text)
        guard has(.json) else {
            return try output.finish(with: try text(output.showsOnTerminal).map { $0 + "\n" }.joined().utf8Data)
        }
        try output.finish(line: try JSON.terminalSafeText(value))
    }

    /// The PIN in `--pin-file`, which may be a pipe that can be read only once.
    func pin() throws -> PIN? {
        try givenPIN.withLock { pin in
            pin = try pin ?? self[.pinFile].map { try PIN(reading: try secretInput($0, "--pin-file")) }
            return pin
        }
    }

    /// - Parameters:
    ///   - reusesPIN: Whether `--pin-file` also gives a new PIN.
    ///   - memory: Given by servers, which ask through SSH_ASKPASS when they can.
    func authentication(reusesPIN: Bool = true, remembering memory: Duration? = nil) throws -> AuthenticationContext {
        let pin = try pin()
        let newPIN =
            try self[.newPINFile].map { try PIN(reading: try secretInput($0, "--new-pin-file")) }
            ?? (reusesPIN ? pin : nil)
        return AuthenticationContext(
            pin: pin, remembering: memory ?? .zero,
            prompt: { request in
                if request.isNew, let newPIN { return newPIN }
                return try await PINEntry.ask(request, prefersAskpass: memory != nil)
            }, approver: Home.approver(command: self[.approverCommand]))
    }

    /// The key that the first operand names.
    func key() async throws -> HardwareKey { try await home.keys(try authentication()).requiredKey(named: name) }

    /// PUBLIC: a file, a key's name, or the key itself.
    func publicKey(_ word: String) async throws -> P256PublicKey {
        func fromFile() throws -> P256PublicKey {
            let contents = try contents(word, "The public key file")
            do { return try P256PublicKey(parsing: contents) } catch {
                throw error.reworded { "\(word.quoted): \($0)" }
            }
        }
        guard word != "-" else { return try fromFile() }
        let isFile = FileSystem.mode(of: word) != nil && !FileSystem.isFolder(word)
        let canBeName =
            (1...Limit.name).contains(word.utf8.count) && (!isFile || (try? home.keys().files.contains(word)) == true)
        if canBeName, let named = try await home.keys().key(named: word)?.publicKey {
            guard !isFile || (try? fromFile()) ?? named == named else {
                throw HardwareKeyError.usage(
                    "\(word.quoted) is both a key's name and a file that holds another key. Write ./\(word.escaped) for the file, "
                        + "or work in another folder.")
            }
            return named
        }
        // Naming it as a missing file would copy a private key into the log.
        if !isFile, word.contains("-----") || word.hasPrefix("{") || word.hasPrefix("AGE-") {
            return try P256PublicKey(parsing: word.utf8Data)
        }
        if !isFile, let key = try unlessMalformed({ try P256PublicKey(parsing: word.utf8Data) }) { return key }
        let looksLikePath =
            ["/", "./", "../"].contains(where: word.hasPrefix)
            || [".pem", ".der", ".pub", ".crt", ".jwk"].contains(where: word.hasSuffix)
        guard isFile || looksLikePath else {
            throw HardwareKeyError(.notFound, "There is no key and no file named \(word.quoted). See `hwkey key list`.")
        }
        return try fromFile()
    }
}

extension JSON {
    /// JSON itself lets DEL, the C1 controls and direction marks through, and a terminal would obey them.
    static func terminalSafeText(_ value: some Encodable) throws -> String {
        String(decoding: try encode(value, pretty: true), as: UTF8.self).unicodeScalars.reduce(into: "") {
            text, scalar in
            guard scalar.value >= 0x7f, scalar == "\u{fffd}" || String(scalar).escaped != String(scalar) else {
                return text.unicodeScalars.append(scalar)
            }
            text += "\\u" + Data(bigEndian: UInt16(truncatingIfNeeded: scalar.value)).hex
        }
    }
}

/// Lays out rows in columns.
func table(_ rows: [[String]]) -> [String] {
    let widths = rows.reduce(into: [Int: Int]()) { widths, row in
        for (column, cell) in row.enumerated() { widths[column] = max(widths[column] ?? 0, cell.count) }
    }
    return rows.map { row in
        row.enumerated().map { $0 == row.count - 1 ? $1 : $1 + Help.spaces(min(widths[$0] ?? 0, 40) - $1.count) }
            .joined(separator: "  ")
    }
}
