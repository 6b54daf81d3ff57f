import CHardwareKeysSystem
package import FoundationEssentials
import Glibc
import HardwareKeysEncoding
import HardwareKeysErrors

/// Stream sockets, all close-on-exec.
extension File {
    private static let streamType = Int32(SOCK_STREAM.rawValue | SOCK_CLOEXEC.rawValue)

    package static func socketPair(name: String) throws -> (File, File) {
        var ends: [Int32] = [-1, -1]
        guard socketpair(AF_UNIX, streamType, 0, &ends) == 0 else { throw Failure.system("make a socket") }
        return (File(owning: ends[0], name: name), File(owning: ends[1], name: name))
    }

    package static func connect(toSocketAt path: String, timeout: Duration) throws -> File {
        try withUnixAddress(path) { try connect(to: $0, length: $1, name: path.quoted, timeout: timeout) }
    }

    package static func connect(toHost host: String, port: UInt16, timeout: Duration) throws -> File {
        var hints = addrinfo()
        hints.ai_socktype = Int32(SOCK_STREAM.rawValue)
        var list: UnsafeMutablePointer<addrinfo>?
        let name = "\(host.escaped) port \(port)"
        var failure = Failure.system("find \(name)", EHOSTUNREACH)
        guard getaddrinfo(host, String(port), &hints, &list) == 0, let list else { throw failure }
        defer { freeaddrinfo(list) }
        for entry in sequence(first: list.pointee, next: { $0.ai_next?.pointee }) {
            do { return try connect(to: entry.ai_addr, length: entry.ai_addrlen, name: name, timeout: timeout) } catch {
                failure = error
            }
        }
        throw failure
    }

    /// The socket is for its owner only from the moment it exists.
    package static func listen(at path: String) throws -> File {
        let listener = try socket(AF_UNIX, name: path.quoted)
        try withUnixAddress(path) { address, length in
            guard fchmod(listener.descriptor, 0o600) == 0, bind(listener.descriptor, address, length) == 0,
                Glibc.listen(listener.descriptor, SOMAXCONN) == 0
            else { throw Failure.system("listen on \(path.quoted)") }
        }
        return listener
    }

    /// Who may connect to a new socket.
    package enum Audience: Sendable {
        case owner
        /// Folders that are missing are made for the owner alone.
        case ownerAndGroup
        case everyone
    }

    /// Takes over the socket of a server that has died, but nothing else. Nil if the path is in use.
    package static func listenUnlessTaken(at path: String, for audience: Audience = .owner) throws -> File? {
        if let mode = FileSystem.mode(of: path) {
            guard mode & S_IFMT == S_IFSOCK, isAbandoned(socketAt: path) else { return nil }
            try FileSystem.remove(path)
        }
        let newFolders = FileSystem.folders(above: path).filter { !FileSystem.isFolder($0) }
        try FileSystem.makeFolder(FileSystem.folder(of: path))
        let listener = try listen(at: path)
        if audience != .owner { try setMode(audience == .everyone ? 0o666 : 0o660, of: path) }
        if audience == .everyone { for folder in newFolders { try setMode(0o755, of: folder) } }
        return listener
    }

    /// A server that is busy, or is closed to us, fails a connection too.
    private static func isAbandoned(socketAt path: String) -> Bool {
        do {
            _ = try connect(toSocketAt: path, timeout: .seconds(1))
            return false
        } catch {
            return [ECONNREFUSED, ENOENT].contains(error.errorNumber)
        }
    }

    private static func setMode(_ mode: mode_t, of path: String) throws {
        guard chmod(path, mode) == 0 else { throw Failure.system("open \(path.quoted) to other users") }
    }

    /// Whether no mode keeps anyone from this listener. False too if its path cannot be seen from here.
    package var isOpenToAllUsers: Bool {
        guard let path = ownPath.map(FileSystem.resolved), (FileSystem.mode(of: path) ?? 0) & S_IWOTH != 0 else {
            return false
        }
        return FileSystem.folders(above: path).allSatisfy { (FileSystem.mode(of: $0) ?? 0) & S_IXOTH != 0 }
    }

    /// Nil when the listener is non-blocking and nobody waits.
    package func acceptIfWaiting() throws -> File? {
        let client = hwk_accept(descriptor)
        if client >= 0 { return File(owning: client, name: "a client") }
        guard [EINTR, EAGAIN, ECONNABORTED].contains(errno) else { throw Failure.system("accept on \(name)") }
        return nil
    }

    /// Who connected, as the kernel tells it.
    package var peer: (user: UInt32, process: Int32)? {
        var (user, process) = (uid_t(0), pid_t(0))
        return hwk_peer(descriptor, &user, &process) == 0 ? (user, process) : nil
    }

    /// The path that this socket listens on. Nil unless it is a Unix socket that has one.
    package var ownPath: String? {
        let bytes = address(from: getsockname)?.prefix { $0 != 0 } ?? Data()
        return bytes.isEmpty ? nil : String(decoding: bytes, as: UTF8.self)
    }

    /// The name that the other side gave itself. An abstract one starts with a zero byte.
    package var peerAddress: Data? { address(from: getpeername) }

    private func address(
        from query: (Int32, UnsafeMutablePointer<sockaddr>?, UnsafeMutablePointer<socklen_t>?) -> Int32
    ) -> Data? {
        var (address, length) = (sockaddr_un(), socklen_t(MemoryLayout<sockaddr_un>.size))
        let status = withUnsafeMutablePointer(to: &address) {
            $0.withMemoryRebound(to: sockaddr.self, capacity: 1) { query(descriptor, $0, &length) }
        }
        guard status == 0, address.sun_family == AF_UNIX else { return nil }
        return withUnsafeBytes(of: address) { Data($0.prefix(Int(length)).dropFirst(MemoryLayout<sa_family_t>.size)) }
    }

    package var peerUser: UInt32? { peer?.user }

    /// Bounds how long `send` and connecting can block.
    package func limitSending(to timeout: Duration) throws {
        var limit = timeval(tv_sec: Int(clamping: max(1, timeout.components.seconds)), tv_usec: 0)
        guard setsockopt(descriptor, SOL_SOCKET, SO_SNDTIMEO, &limit, socklen_t(MemoryLayout<timeval>.size)) == 0 else {
            throw Failure.system("set a timeout on \(name)")
        }
    }

    /// Like `write`, but a closed peer is an error, never a SIGPIPE.
    package func send(_ message: Data) throws {
        var rest = message[...]
        while !rest.isEmpty {
            let count = rest.withUnsafeBytes { Glibc.send(descriptor, $0.baseAddress, $0.count, Int32(MSG_NOSIGNAL)) }
            guard count >= 0 || errno == EINTR else { throw Failure.system("send to \(name)") }
            rest = rest.dropFirst(max(count, 0))
        }
    }

    private static func socket(_ family: Int32, name: String) throws -> File {
        let descriptor = Glibc.socket(family, streamType, 0)
        guard descriptor >= 0 else { throw Failure.system("make a socket") }
        return File(owning: descriptor, name: name)
    }

    private static func connect(
        to address: UnsafePointer<sockaddr>, length: socklen_t, name: String, timeout: Duration
    ) throws -> File {
        let file = try socket(Int32(address.pointee.sa_family), name: name)
        try file.limitSending(to: timeout)
        guard Glibc.connect(file.descriptor, address, length) == 0 else { throw Failure.system("connect to \(name)") }
        return file
    }

    private static func withUnixAddress<Value>(
        _ path: String, _ body: (UnsafePointer<sockaddr>, socklen_t) throws -> Value
    ) throws -> Value {
        var address = sockaddr_un()
        address.sun_family = sa_family_t(AF_UNIX)
        try withUnsafeMutableBytes(of: &address.sun_path) { field in
            try Limit.check(path.utf8.count, atMost: field.count - 1, "The socket path \(path.quoted)")
            field.copyBytes(from: path.utf8)
        }
        return try withUnsafePointer(to: address) {
            try $0.withMemoryRebound(to: sockaddr.self, capacity: 1) {
                try body($0, socklen_t(MemoryLayout<sockaddr_un>.size))
            }
        }
    }
}
