import FoundationEssentials
import HardwareKeys
import HardwareKeysEncoding

/// Whom the key service takes a client for, and so whose keys that client can use.
package struct ServiceCaller: Hashable, Sendable, CustomStringConvertible {
    private enum Identity: Hashable {
        case user(UInt32)
        /// Bytes, because strings that differ can be equal.
        case tenant(Data)
    }

    /// systemd gives these to one `DynamicUser=` service after another.
    private static let dynamicUsers: ClosedRange<UInt32> = 61184...65519

    private let identity: Identity

    /// The processes that run under a user id. The ids that systemd's `DynamicUser=` hands out are refused.
    package static func user(_ id: UInt32) throws -> Self {
        guard !dynamicUsers.contains(id) else {
            throw HardwareKeyError(
                .hardwarePermissionDenied,
                advising:
                    "The user id \(id) is one of systemd's dynamic ids, which pass from one service to the next, so it can "
                    + "own no keys. Give that service a socket of its own, with \(step: .tenant).")
        }
        return Self(identity: .user(id))
    }

    /// Everyone who can reach the socket that is served under this name. No tenant is the same as any user.
    package static func tenant(_ name: String) throws -> Self {
        try Limit.checkName(name, "tenant's name")
        return Self(identity: .tenant(name.utf8Data))
    }

    /// Such as `user 1000` or `tenant "web"`.
    package var description: String {
        switch identity {
        case .user(let id): "user \(id)"
        case .tenant(let name): "tenant \(String(decoding: name, as: UTF8.self).quoted)"
        }
    }
}

extension ServiceCaller {
    private static let (userTag, tenantTag): (UInt8, UInt8) = (1, 2)

    var encoded: Data {
        get throws {
            switch identity {
            case .user(let id): [Self.userTag] + Data(bigEndian: id)
            case .tenant(let name): [Self.tenantTag] + (try name.prefixed(by: UInt8.self))
            }
        }
    }

    init(from reader: inout ByteReader) throws {
        switch try reader.integer(UInt8.self) {
        case Self.userTag: self = try .user(try reader.integer())
        case Self.tenantTag: self = try .tenant(try reader.text(prefixedBy: UInt8.self))
        default: throw Failure.malformed("The kind of caller is unknown.")
        }
    }
}
