import FoundationEssentials
import Glibc
import HardwareKeys
import HardwareKeysCrypto
import HardwareKeysSystem

/// One parser, fed hostile bytes by libFuzzer (scripts/fuzz) and by a seeded test.
package struct FuzzTarget: Sendable {
    struct BrokenProperty: Error {
        let rule: String
    }

    package let name: String
    package let seeds: @Sendable () throws -> [Data]
    private let steps: [@Sendable (Data) throws -> Void]

    init(_ name: String, seeds: @escaping @Sendable () throws -> [Data], _ steps: (@Sendable (Data) throws -> Void)...)
    {
        self.name = name
        self.seeds = seeds
        self.steps = steps
    }

    /// Throws if a property broke, or if anything but our own error type came out. Returns whether a step accepted it.
    @discardableResult
    package func run(_ input: Data) throws -> Bool {
        // A slice, since code that assumes indices from zero traps on one.
        let slice = (Data([0]) + input).dropFirst()
        return try steps.count { step in
            do { try step(slice) } catch is HardwareKeyError { return false }
            return true
        } > 0
    }

    static func require(_ condition: Bool, _ rule: String) throws {
        guard condition else { throw BrokenProperty(rule: rule) }
    }

    static func fixture(_ path: String) throws -> Data {
        try Data(contentsOf: URL(filePath: FileSystem.folder(of: #filePath) + "/../../Fixtures/0.1/" + path))
    }

    /// Gives a record the checksum that it needs to get past its frame.
    static func framed(_ record: Data) throws -> Data {
        try record.dropLast(32) + Hash.sha256.digest(record.dropLast(32))
    }
}

/// Writes the seeds into the corpus on first use.
private let chosen: FuzzTarget = {
    let environment = ProcessInfo.processInfo.environment
    guard let target = FuzzTarget.all.first(where: { $0.name == environment["HWKEY_FUZZ_TARGET"] }),
        let corpus = environment["HWKEY_FUZZ_CORPUS"]
    else {
        print(FuzzTarget.all.map(\.name).joined(separator: " "))
        exit(0)
    }
    do {
        for (index, seed) in try target.seeds().enumerated() {
            try seed.write(to: URL(filePath: "\(corpus)/seed-\(index)"))
        }
    } catch {
        fatalError("\(error)")
    }
    return target
}()

@_cdecl("LLVMFuzzerInitialize")
package func initializeFuzzer(_ count: UnsafeMutableRawPointer?, _ arguments: UnsafeMutableRawPointer?) -> Int32 {
    _ = chosen
    return 0
}

@_cdecl("LLVMFuzzerTestOneInput")
package func fuzz(_ start: UnsafeRawPointer?, _ count: Int) -> Int32 {
    do { try chosen.run(Data(UnsafeRawBufferPointer(start: start, count: count))) } catch { fatalError("\(error)") }
    return 0
}
