import Foundation
import HardwareKeys
import Synchronization

private let text = Data("A message".utf8)

private func keysOfEachKind(in store: any HardwareKeyStore, prompt: @escaping AuthenticationContext.Prompt) async throws
    -> [HardwareKey]
{
    let phone = try await HardwareKey(in: store)
    let context = AuthenticationContext(prompt: prompt, approver: { try await phone.signature(for: $0.challenge) })
    var keys: [HardwareKey] = []
    for access in [.pin, .unrestricted, AccessControl(approver: phone.publicKey)] {
        let key = try await HardwareKey(in: store, accessControl: access, authentication: .init(pin: PIN("1")))
        keys.append(key.authenticated(by: context))
    }
    return keys
}

private func worksSynchronously(_ key: HardwareKey, with peer: HardwareKey) throws -> Bool {
    try key.publicKey.isValidSignature(key.synchronous.signature(for: text), for: text)
        && key.synchronous.sharedSecret(with: peer.publicKey) == peer.synchronous.sharedSecret(with: key.publicKey)
}

/// Far more callers than the pool has threads. Returns how many got right answers.
func callSynchronouslyInACrowd(_ store: any HardwareKeyStore) async throws -> Int {
    let keys = try await keysOfEachKind(in: store) { _ in try PIN("1") }
    return try await withThrowingTaskGroup(of: Bool.self) { group in
        for number in 0..<90 { group.addTask { try worksSynchronously(keys[number % 3], with: keys[1]) } }
        var count = 0
        for try await isRight in group where isRight { count += 1 }
        return count
    }
}

/// Dispatch adds threads to a pool that sleeps, but not to one that spins. That happens here while an asynchronous call
/// has its turn on a key.
@MainActor func callSynchronouslyWithNoPool(_ store: any HardwareKeyStore) async throws -> Bool {
    let (isAsked, mayAnswer, isOver) = (Flag(), Flag(), Flag())
    let keys = try await keysOfEachKind(in: store) { _ in
        isAsked.raise()
        mayAnswer.wait()
        return try PIN("1")
    }
    let earlier = Task.detached { try await keys[0].signature(for: text) }
    isAsked.wait()
    for _ in 0..<1000 { Task.detached { while !isOver.isRaised { sched_yield() } } }
    mayAnswer.raise()
    let allWork = try keys.allSatisfy { try worksSynchronously($0, with: keys[1]) }
    isOver.raise()
    let signature = try await earlier.value
    return allWork && keys[0].publicKey.isValidSignature(signature, for: text)
}

private final class Flag: Sendable {
    private let value = Atomic(false)

    var isRaised: Bool { value.load(ordering: .acquiring) }

    func raise() { value.store(true, ordering: .releasing) }
    func wait() { while !isRaised { usleep(1000) } }
}
