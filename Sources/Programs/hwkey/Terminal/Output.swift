import CHardwareKeysSystem
import FoundationEssentials
import HardwareKeys
import HardwareKeysEncoding
import HardwareKeysSealedStorage
import HardwareKeysSystem
import Synchronization

/// A command's data: standard output, or the file that `-o` names.
final class Output: Sendable {
    enum Content {
        case text
        /// The associated value suggests a textual form.
        case binary(String = "")
        case secretBinary(String = "")
        /// Whatever the user once put in. A terminal gets it only if it is text.
        case secret

        var isSecret: Bool {
            switch self {
            case .text, .binary: false
            case .secretBinary, .secret: true
            }
        }
    }

    private let destination: Destination
    let isTerminal: Bool
    private let endsMidLine = Atomic(false)
    private let hasWritten = Atomic(false)

    /// Made before the work, so that nobody types a PIN for a result that has nowhere to go.
    init(path: String?, _ content: Content, mayReplacePrivateKey: Bool = false) throws {
        if let path, path != "-" {
            destination = try Irreplaceable.destination(
                path, mode: content.isSecret ? 0o600 : 0o666,
                for: mayReplacePrivateKey ? .samePrivateKey : content.isSecret ? .secret : .ordinary)
        } else {
            destination = Destination(.standardOutput)
        }
        hwk_remove_on_signal(destination.temporaryPath)
        isTerminal = destination.file.isTerminal
        switch content {
        case .binary(let alternative) where isTerminal, .secretBinary(let alternative) where isTerminal:
            throw Self.refusal(alternative)
        default: break
        }
    }

    func write(_ bytes: some ContiguousBytes) throws {
        if isTerminal {
            try bytes.withUnsafeBytes { bytes in
                guard Self.isText(bytes, isFirst: !hasWritten.exchange(true, ordering: .relaxed)) else {
                    throw Self.refusal("")
                }
                if let last = bytes.last { endsMidLine.store(last != UInt8(ascii: "\n"), ordering: .relaxed) }
            }
        }
        try destination.file.write(bytes)
    }

    func finish() throws {
        if endsMidLine.load(ordering: .relaxed) { try write("\n".utf8Data) }
        try destination.finish()
    }

    func finish(with bytes: some ContiguousBytes) throws {
        try write(bytes)
        try finish()
    }

    func finish(line: String) throws { try finish(with: (line.hasSuffix("\n") ? line : line + "\n").utf8Data) }

    /// A long stream arrives in pieces, which may begin or end inside a character.
    private static func isText(_ bytes: UnsafeRawBufferPointer, isFirst: Bool) -> Bool {
        var scalars = String(decoding: bytes, as: UTF8.self).unicodeScalars[...]
        if !isFirst { scalars = scalars.drop { $0 == "\u{fffd}" } }
        if bytes.count >= 64 << 10, scalars.last == "\u{fffd}" { scalars.removeLast() }
        return scalars.allSatisfy {
            $0 == "\n" || $0 == "\t" || $0 == "\r" || ($0 != "\u{fffd}" && $0.properties.generalCategory != .control)
        }
    }

    private static func refusal(_ alternative: String) -> HardwareKeyError {
        .usage(
            "The output is binary, and would garble the terminal. Give -o FILE\(alternative.isEmpty ? "" : " or " + alternative), or use a pipe."
        )
    }
}
