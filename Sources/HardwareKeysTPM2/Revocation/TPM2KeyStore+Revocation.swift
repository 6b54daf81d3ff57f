import FoundationEssentials
public import HardwareKeys
import HardwareKeysCrypto
import HardwareKeysEncoding
import HardwareKeysSystem
import HardwareKeysTPM2Wire

extension TPM2KeyStore {
    /// Makes every copy of a revocable key useless. Other keys have nothing in the TPM.
    ///
    /// Without the TPM's owner password the key dies all the same, but its counter stays taken.
    public func deleteKey(_ request: KeyDeletionRequest) async throws {
        let key = try parse(request.wrappedKey)
        guard key.counter != nil, try await tpm.run(repeating: .safe, { try $0.liveValue(of: key) }) != nil else {
            return
        }
        switch try await ownersAuthority() {
        case .granted(let password):
            try await tpm.run(repeating: .safe) { try $0.removeCounter(of: key, ownerPassword: password) }
        case .lacking: try await tpm.run(repeating: .safe) { try $0.raiseCounter(of: key, pastLimit: true) }
        }
    }

    /// Gives `make` a new counter if the key is to be revocable, and frees that again if anything fails.
    func withNewCounter(for access: AccessControl, _ make: (KeyCounter?) async throws -> Data) async throws -> Data {
        guard access.isRevocable else { return try await make(nil) }
        guard case .granted(let password) = try await ownersAuthority() else {
            throw HardwareKeyError(
                .ownerPasswordRequired,
                "The TPM has an owner password, and making a revocable key's counter needs it (`ownerPassword:`).")
        }
        let claim = Workspace.CounterClaim(password: try KeyCounter.newPassword())
        do {
            return try await make(
                try await tpm.run(repeating: .safe) { try $0.defineCounter(claim, ownerPassword: password) })
        } catch {
            try? await ignoringCancellation { [tpm] in
                try await tpm.run(repeating: .safe) { try $0.giveUp(claim, ownerPassword: password) }
            }
            throw error
        }
    }

    private enum OwnersAuthority {
        case granted(password: SecretBuffer?)
        case lacking
    }

    private func ownersAuthority() async throws -> OwnersAuthority {
        let hasPassword = try await tpm.run(repeating: .safe) { try Lockout(reading: $0.bus).hasOwnerPassword }
        guard hasPassword else { return .granted(password: nil) }
        guard let password = try await ownerPassword?() else { return .lacking }
        try Limit.check(password.bytes.count, atMost: 64, "The owner password")
        return .granted(password: password.bytes.buffer)
    }
}
