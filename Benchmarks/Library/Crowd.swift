import FoundationEssentials
import HardwareKeys
import HardwareKeysService

/// Many clients of a key service, each of which signs again as soon as it has its answer.
struct Crowd {
    private static let clientCount = 64

    private let socket: URL
    private let keyCount: Int
    private let requestCount: Int

    init(arguments: [String]) {
        socket = URL(filePath: arguments[0])
        (keyCount, requestCount) = (Int(arguments[1]) ?? 1, Int(arguments[2]) ?? 0)
    }

    func measure() async throws -> [String: Double] {
        var keys: [Data] = []
        for _ in 0..<keyCount { keys.append(try await HardwareKey(in: ServiceKeyStore(at: socket)).dataRepresentation) }
        let waitsByClient = try await withThrowingTaskGroup(of: [Double].self) { group in
            for client in 0..<Self.clientCount {
                let key = try HardwareKey(dataRepresentation: keys[client % keyCount], in: ServiceKeyStore(at: socket))
                group.addTask { try await waits(of: key) }
            }
            return try await group.reduce(into: []) { $0.append($1) }
        }
        let all = waitsByClient.joined().sorted()
        return [
            "median": all[all.count / 2], "rare": all[all.count * 999 / 1000], "longest": all[all.count - 1],
            "slowestClient": waitsByClient.map { $0.reduce(0, +) / Double($0.count) }.max() ?? 0,
        ]
    }

    private func waits(of key: HardwareKey) async throws -> [Double] {
        var waits: [Double] = []
        for _ in 0...requestCount / Self.clientCount {
            let wait = try await ContinuousClock().measure { _ = try await key.signature(for: Benchmark.message) }
            waits.append(wait / .seconds(1))
        }
        return waits
    }
}
