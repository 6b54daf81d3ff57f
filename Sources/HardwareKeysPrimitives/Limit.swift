/// The largest inputs accepted, in bytes.
package enum Limit {
    package static let message = 128 << 20
    package static let keychainValue = 16 << 20
    package static let randomBytes = 1 << 20
    package static let vaultRecord = 1 << 20
    package static let protocolMessage = 256 << 10
    package static let smallFile = 64 << 10
    package static let name = 255
    /// In levels.
    package static let nesting = 16

    package static func check(_ count: Int, atMost limit: Int, _ subject: @autoclosure () -> String) throws {
        guard count <= limit else { throw Failure.tooLarge(subject(), limit: limit) }
    }

    package static func checkRandomCount(_ count: Int) throws {
        guard count >= 0 else { throw Failure.malformed("A count of bytes cannot be negative.") }
        try check(count, atMost: randomBytes, "The request for random bytes")
    }

    package static func checkName(_ text: String, _ subject: String) throws {
        guard !text.isEmpty else { throw Failure.malformed("The \(subject) is empty. Give at least one character.") }
        try check(text.utf8.count, atMost: name, "The \(subject)")
    }
}
