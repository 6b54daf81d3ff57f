/// What ``TPM2KeyStore/selfTest()`` found. Nothing in it identifies the machine.
public struct TPM2SelfTest: Sendable, Codable {
    /// One thing that the library does with a TPM.
    public struct Ability: Sendable, Codable {
        /// Such as `sign`.
        public let name: String
        /// `pass`, `fail`, or `skipped` when there was nothing to try it on or an earlier failure ruled it out.
        public let result: String
        /// Why it failed or was skipped, or what was found.
        public package(set) var detail: String?
    }

    /// How long the TPM took over the commands of one kind that it carried out.
    public struct Command: Sendable, Codable {
        /// Such as `Sign`.
        public let name: String
        /// How often it ran.
        public let count: Int
        /// The middle time.
        public let medianMilliseconds: Double
        /// The longest time.
        public let slowestMilliseconds: Double
    }

    /// Nil when the TPM could not be reached.
    public let tpm: TPM2Model?
    /// How the TPM was reached, without any path or address.
    public let transport: String
    /// The versions of the software in between, by name.
    public package(set) var versions: [String: String]
    /// In the order in which they were tried.
    public package(set) var abilities: [Ability]
    /// By name.
    public let commands: [Command]
    /// Whether no ability failed.
    public let passed: Bool
}
