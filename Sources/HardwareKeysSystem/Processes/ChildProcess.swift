import CHardwareKeysSystem
import FoundationEssentials
import Glibc
import HardwareKeysEncoding

/// A program that this process started. It is killed and reaped with its last reference.
package final class ChildProcess: Sendable {
    package let identifier: Int32
    /// A service's pipe, whose closing ends it.
    private let lifeline: File?
    private let status = Locked<Int32?>(nil)

    /// - Parameters:
    ///   - files: The child's descriptors from 0 up. It inherits no others.
    ///   - folder: Where it starts; nil for where this process is.
    ///   - asService: Shields the child from the terminal's Ctrl-C, and ends it when this process ends in any way.
    package init(
        _ arguments: [String], environment: [String: String] = ProcessInfo.processInfo.environment, files: [File],
        in folder: String? = nil, asService: Bool = false
    ) throws {
        guard let program = arguments.first else { throw Failure.malformed("No program was named.") }
        let (argumentList, variables) = (CStrings(arguments), CStrings(environment.map { "\($0)=\($1)" }))
        let pipe = asService ? try File.pipe() : nil
        let files = files + (pipe.map { [$0.reading] } ?? [])
        defer { withExtendedLifetime((argumentList, variables, files)) {} }
        lifeline = pipe?.writing
        identifier = hwk_spawn(
            argumentList.pointers, variables.pointers, folder, files.map(\.descriptor), Int32(files.count), asService)
        guard identifier > 0 else {
            status.withLock { $0 = -1 }
            throw Failure.system("start \(program.quoted)")
        }
        if let pipe, hwk_terminate_on_close(pipe.reading.descriptor, identifier) != 0 {
            throw Failure.system("watch \(program.quoted)")
        }
    }

    deinit { kill() }

    /// The exit status, or 128 plus the signal; nil when the deadline passes first.
    @discardableResult
    package func wait(until deadline: ContinuousClock.Instant? = nil) -> Int32? {
        var pause: UInt32 = 100
        while true {
            if let status = reap() { return status }
            if let deadline, deadline <= .now { return nil }
            usleep(pause)
            pause = min(pause + pause / 4, 20_000)
        }
    }

    package func signal(_ number: Int32) {
        // Until it is reaped, the number cannot belong to another process.
        status.withLock { if $0 == nil { Glibc.kill(identifier, number) } }
    }

    package func kill() {
        signal(SIGKILL)
        wait()
    }

    /// The exit code, or 128 plus the signal that ended the process. Swift cannot import C's macros for this.
    private static func shellStatus(fromWaitStatus raw: Int32) -> Int32 {
        let signal = raw & 0x7f
        let exitCode = (raw >> 8) & 0xff
        return signal == 0 ? exitCode : 128 + signal
    }

    private func reap() -> Int32? {
        status.withLock { status in
            guard status == nil else { return status }
            var raw: Int32 = 0
            switch waitpid(identifier, &raw, WNOHANG) {
            case 0: break
            case identifier: status = Self.shellStatus(fromWaitStatus: raw)
            default: status = errno == EINTR ? nil : -1  // The host program reaps children itself.
            }
            return status
        }
    }
}

/// A null-terminated list of C strings.
package final class CStrings {
    package let pointers: [UnsafeMutablePointer<CChar>?]

    package convenience init(_ strings: [String]) { self.init(bytes: strings.map { Array($0.utf8) }) }

    package init(bytes strings: [[UInt8]]) {
        pointers = strings.map { strdup($0.map(CChar.init(bitPattern:)) + [0]) } + [nil]
    }

    deinit {
        for pointer in pointers { free(pointer) }
    }
}
