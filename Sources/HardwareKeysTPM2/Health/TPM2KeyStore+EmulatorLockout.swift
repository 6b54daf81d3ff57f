import FoundationEssentials
import HardwareKeys
import HardwareKeysEncoding
import HardwareKeysTPM2Wire

extension TPM2KeyStore {
    /// Makes the embedded emulator forget its wrong PINs. Any other TPM is refused.
    public func endEmulatorLockout() async throws {
        try await observing("endEmulatorLockout") {
            guard case .emulator = endpoint else {
                throw HardwareKeyError(
                    .unsupported,
                    "Only the embedded emulator's lockout is ended here. For this TPM, run `tpm2_dictionarylockout --clear-lockout`."
                )
            }
            try await tpm.run(repeating: .safe) { workspace in
                // A wrong guess would block the right password too.
                guard try !Lockout(reading: workspace.bus).hasLockoutPassword else {
                    throw Refusal(
                        .ownerPasswordRequired,
                        "The emulator has a lockout password. Start swtpm on its folder, and use `tpm2_dictionarylockout`."
                    )
                }
                _ = try workspace.bus.send(TPMMessage.lockoutResetWithoutPassword)
            }
        }
    }
}
