import FoundationEssentials
import HardwareKeys
import HardwareKeysPrimitives

/// Remembers refusals that an authentication context cannot, because meeting them again would cost another try.
final class RefusalMemory: Sendable {
    /// Adopted keys whose files denied a PIN that they have, by private area.
    private let mislabeledKeys = Locked<[Data: HardwareKeyError]>([:])
    /// Wrong PINs that the TPM refused after their task was cancelled, by private area.
    private let unheardRefusals = Locked<[Data: (pin: PIN, error: HardwareKeyError)]>([:])

    func noteUnheard(_ error: any Error, of pin: PIN?, by key: WrappedKey) {
        guard let pin, let error = error as? HardwareKeyError, error.code == .wrongPIN else { return }
        unheardRefusals.withLock { $0[key.privateArea] = (pin, error) }
    }

    /// Runs `operation`, unless the TPM is known to refuse it.
    func unlessRefused<Value>(_ key: WrappedKey, pin: PIN?, _ operation: () throws -> Value) throws -> Value {
        if let unheard = unheardRefusals.withLock({ $0.removeValue(forKey: key.privateArea) }), unheard.pin == pin {
            throw Refusal(unheard.error)
        }
        guard key.isAdopted, !key.accessControl.requiresPIN else { return try operation() }
        if let error = mislabeledKeys.withLock({ $0[key.privateArea] }) { throw Refusal(error) }
        do {
            return try operation()
        } catch let refusal as Refusal where refusal.error.code == .wrongPIN {
            mislabeledKeys.withLock { $0[key.privateArea] = refusal.error }
            throw refusal
        }
    }
}
