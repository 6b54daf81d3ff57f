import HardwareKeysSystem

extension TPM2KeyStore {
    /// Keeps tpm2-tss from printing anything, by setting the variable `TSS2_LOG` unless it is set already.
    ///
    /// It prints each refusal by the TPM, such as a wrong PIN, to standard error, and has no other switch for that. Call this
    /// first in `main`: changing the environment is not safe once other threads may be reading it.
    public static func silenceTSSLog() { Inheritance.setForOurselves("TSS2_LOG", to: "all+none") }
}
