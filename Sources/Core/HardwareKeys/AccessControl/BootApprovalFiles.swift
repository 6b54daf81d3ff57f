package import FoundationEssentials
import HardwareKeysEncoding
import HardwareKeysSystem

/// A boot authority's approvals, unread. Only the backend knows what they say.
package enum BootApprovalFiles {
    /// One bad file must not lock a key out, so such files are passed over.
    package static func all(in folder: String?) throws -> [Data] {
        guard let folder else { return [] }
        return try FileSystem.names(in: folder).filter { $0.hasSuffix(".json") }.compactMap { name in
            try unlessMalformed { try FileSystem.contents(of: folder + "/" + name, limit: Limit.smallFile) }
        }
    }
}
