/// The errors that input and the system cause in every module.
package enum Failure {
    package static func malformed(_ message: String) -> any Error { HardwareKeyError(.invalidInput, message) }

    package static func tooLarge(_ subject: String, limit: Int) -> any Error {
        HardwareKeyError(.limitExceeded, "\(subject) is larger than the limit of \(limit.byteCountDescription).")
    }

    package static func newerVersion(of subject: String, _ version: Int) -> any Error {
        HardwareKeyError(
            .newerVersion,
            "This \(subject) has format version \(version), which this release does not know. It was left as it is. "
                + "Upgrade swift-hardware-keys to read it.")
    }

    package static func storage(_ message: String, _ errorNumber: Int32? = nil) -> any Error {
        HardwareKeyError(.storageFailure, message, backendStatus: errorNumber.map(UInt32.init(bitPattern:)))
    }
}

/// Like `try?` for reading input, except that a failure to compute is thrown rather than taken for bad input.
package func unlessMalformed<Value>(_ read: () throws -> Value?) throws -> Value? {
    do {
        return try read()
    } catch  where error.mayBlameInput {
        return nil
    }
}

extension Int {
    package var byteCountDescription: String {
        if self >= 1 << 20, isMultiple(of: 1 << 20) { return "\(self >> 20) MiB" }
        return self >= 1 << 10 && isMultiple(of: 1 << 10) ? "\(self >> 10) KiB" : "\(self) bytes"
    }
}

/// Like `unlessMalformed`, for what may be written over afterwards: a newer release's data is still an error, and so
/// is a file that could not be read.
package func unlessDamaged<Value>(_ body: () throws -> Value?) throws -> Value? {
    do {
        return try body()
    } catch  where error.mayBlameInput && ![.newerVersion, .storageFailure].contains(error.hardwareKeyCode) {
        return nil
    }
}
