public import FoundationEssentials
public import HardwareKeys
import HardwareKeysCrypto
import HardwareKeysEncoding
import HardwareKeysTPM2Wire

extension TPM2KeyStore {
    /// A key that another tool made, and how it falls short of keys made here.
    public struct Adoption: Sendable {
        /// The key. `KeyDirectory.add(_:named:)` gives it a name.
        public let key: HardwareKey
        /// For people, such as that the key is not immune to lockout.
        public let warnings: [String]
    }

    /// The key as a `TSS2 PRIVATE KEY` file for OpenSSL's tpm2 provider. It is still wrapped by this TPM.
    ///
    /// Readers of that format can give a PIN and nothing else, so a key with any other condition is refused.
    public func exportKeyFile(for key: HardwareKey) async throws -> String {
        let wrapped = try WrappedKey(parsing: key.dataRepresentation)
        guard wrapped.policy == nil else {
            throw HardwareKeyError(
                .unsupported,
                "The \(key.label) requires \(key.accessControl.conditions.subtracting(.pin).summary), which programs that read TSS2 key "
                    + "files cannot satisfy. Export a key that has only a PIN, or no condition.")
        }
        let parent = try await tpm.run(repeating: .safe) { workspace in
            _ = try workspace.load(wrapped)
            // Where the parent is now: behind an owner password, readers could not derive it.
            return try workspace.reference(to: try workspace.selectParent(wrapped.parent)).handle
        }
        return try TSS2KeyFile(
            parent: parent, publicArea: try wrapped.publicArea.encoded, privateArea: wrapped.privateArea,
            hasEmptyAuth: !wrapped.accessControl.requiresPIN
        ).pem
    }

    /// Takes a P-256 key that another tool made inside this TPM, from its `TSS2 PRIVATE KEY` file. It spends no try.
    ///
    /// - Parameters:
    ///   - keyFile: The file's contents, as PEM or DER.
    ///   - requiresPIN: Overrides the file's word, which tpm2-tools before 5.8 got backwards.
    public func adoptKey(from keyFile: Data, requiresPIN: Bool? = nil) async throws -> Adoption {
        try Limit.check(keyFile.count, atMost: Limit.smallFile, "The key file")
        let file = try TSS2KeyFile(parsing: keyFile)
        let publicArea = try Self.adoptablePublicArea(of: file)
        let access = AccessControl(requiresPIN: requiresPIN ?? !file.hasEmptyAuth)
        let wrapped = try await tpm.run(repeating: .safe) { try $0.adopt(file, publicArea, access) }
        let warnings: [(Bool, String)] = [
            (
                wrapped.countsTries && !access.requiresPIN,
                "The key is not immune to lockout: it stops working while the TPM is locked out, and a power cut after using it counts as a wrong PIN."
            ),
            (wrapped.countsTries && access.requiresPIN, "Like every key with a PIN, the key is not immune to lockout."),
            (
                !wrapped.countsTries && access.requiresPIN,
                "The TPM does not count wrong PINs for this key, so its PIN can be guessed without limit."
            ),
        ]
        return Adoption(
            key: try HardwareKey(dataRepresentation: try wrapped.encoded, in: self),
            warnings: warnings.filter(\.0).map(\.1))
    }

    private static func adoptablePublicArea(of file: TSS2KeyFile) throws -> PublicArea {
        func refusal(_ what: String) -> HardwareKeyError {
            HardwareKeyError(
                .unsupported, "The file holds \(what), which cannot be adopted. Create a new P-256 key instead.")
        }
        if file.kind != .loadable {
            throw refusal(file.kind == .importable ? "a key that was made outside the TPM" : "sealed data")
        }
        var reader = ByteReader(file.publicArea)
        let others = [
            TPMAlgorithm.rsa: "an RSA key", TPMAlgorithm.keyedHash: "an HMAC key",
            TPMAlgorithm.symCipher: "a symmetric key",
        ]
        if let other = others[try reader.integer()] { throw refusal(other) }
        let key = try PublicArea(parsing: file.publicArea)
        guard key.curve == .p256 else { throw refusal("a key on \(key.curve?.rawValue ?? "another curve than P-256")") }
        guard key.attributes.isSuperset(of: .resident) else {
            throw refusal("an exportable key, or one that was imported")
        }
        guard !file.hasPolicy, key.authPolicy.isEmpty, key.attributes.contains(.userWithAuth) else {
            throw refusal("a key with another tool's policy")
        }
        guard !key.attributes.contains(.restricted), !key.attributes.isDisjoint(with: [.sign, .decrypt]) else {
            throw refusal("a restricted key")
        }
        guard key.scheme == nil || key.scheme == .ecdsaSHA256 || key.scheme?.algorithm == TPMAlgorithm.ecdh else {
            throw refusal("a key that is fixed to another scheme than ECDSA with SHA-256")
        }
        guard file.parent == TPMHandle.owner || TPMHandle.isPersistent(file.parent) else {
            throw refusal("a key whose parent was temporary")
        }
        _ = try P256PublicKey(x963Representation: key.point ?? Data())
        return key
    }
}

extension Workspace {
    fileprivate func adopt(_ file: TSS2KeyFile, _ publicArea: PublicArea, _ access: AccessControl) throws -> WrappedKey
    {
        let foreign = Refusal(
            .foreignKey,
            "The file is damaged, or was made by another TPM or under another parent key. Adopt it where it was made.")
        guard let reference = try parent(meantBy: file.parent) else { throw foreign }
        guard parent?.isFitParent == true else {
            throw Refusal(
                .unsupported,
                "The key's parent counts failed tries, so even loading the key could cost one. Create a new key instead."
            )
        }
        let key = try unlessMalformed {
            try WrappedKey(
                parent: reference, publicArea: publicArea, privateArea: file.privateArea, accessControl: access,
                isAdopted: true)
        }
        guard let key else { throw foreign }
        do {
            _ = try load(key)
        } catch let status as ResponseCode where status.blamesParameter {
            throw foreign
        }
        return key
    }
}
