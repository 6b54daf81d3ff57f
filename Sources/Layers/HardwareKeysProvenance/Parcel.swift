package import FoundationEssentials
package import HardwareKeys
package import HardwareKeysCrypto
import HardwareKeysEncoding
package import HardwareKeysTPM2Wire

/// A key that is wrapped to one TPM's delivery parent, as TPM2_Import takes it. Making one needs no TPM.
package struct Parcel: Sendable {
    private static let format = StoredFormat("HWKD", version: 2, reading: [1], name: "parcel")
    private static let pemLabel = "HWKEY PARCEL"

    package let options: KeyOptions
    package let publicArea: PublicArea
    package let duplicate: Data
    package let encryptedSeed: Data

    package init(
        _ key: ExistingKey, options: KeyOptions, pin: PIN?, to deliveryKey: P256PublicKey, counter: CounterLimit? = nil
    ) throws {
        try options.check(for: key)
        guard options.accessControl.has(.secret) == (pin != nil) else {
            throw pin == nil
                ? HardwareKeyError(.pinRequired, "The key is to have a PIN, and none was given.")
                : HardwareKeyError(
                    .invalidInput, advising: "A PIN was given for a key that requires none. Add \(step: .requiresPIN).")
        }
        var area = try PublicArea.template(for: options, origin: .imported, counter: counter)
        let seed = try key.algorithm == .hmac ? SecretBuffer.random(count: 32) : SecretBuffer(Data())
        area.key =
            try key.anyPublicKey.map { .init($0.shape, holding: $0.raw) }
            ?? .hmac(digest: Hash.sha256.digest(SecretBuffer(joining: [seed, key.secret])))
        let auth = try pin.map(area.authValue) ?? SecretBuffer(Data())
        // TPMT_SENSITIVE.
        let type = key.algorithm.shape.map { $0.isRSA ? TPMAlgorithm.rsa : TPMAlgorithm.ecc } ?? TPMAlgorithm.keyedHash
        var sensitive: [any ContiguousBytes] = [Data(bigEndian: type)]
        let size = key.algorithm.shape?.secretByteCount ?? key.secret.count  // Of RSA's numbers, only the prime.
        for part in [auth, seed, key.secret.buffer[key.secret.count - size..<key.secret.count]] {
            sensitive += [Data(bigEndian: UInt16(clamping: part.count)), part]
        }
        let wrapped = try Credential(
            secret: try SecretBuffer(joining: sensitive), forKeyNamed: try area.name,
            endorsementKey: try PublicArea.deliveryParent().holding(deliveryKey), purpose: .duplicate)
        (self.options, publicArea, duplicate, encryptedSeed) = (options, area, wrapped.blob, wrapped.encryptedSeed)
    }

    /// Takes it as text or as bytes.
    package init(parsing contents: Data) throws {
        func unreadable(_ reason: String) -> any Error {
            HardwareKeyError(
                .invalidInput, advising: "The parcel cannot be read: \(reason). Give what \(step: .wrapKey) made.")
        }
        self = try Self.format.parse(try Self.format.bytes(inPasted: contents), damaged: unreadable) {
            try Self(from: &$0)
        }
    }

    /// Any other public area might let the key out again.
    private init(from reader: inout ByteReader) throws {
        options = try KeyOptions(from: &reader)
        publicArea = try PublicArea(parsing: try reader.sized())
        (duplicate, encryptedSeed) = (try reader.sized(), try reader.sized())
        try options.algorithm.check(options.usage)
        try Self.checkCanBeSent(with: options.accessControl)
        _ = try publicArea.keyAttributes(options)
        guard publicArea.matches(template: try .template(for: options, origin: .imported)), duplicate.count <= 512,
            encryptedSeed.count <= 68, try publicArea.encoded.count <= 512
        else { throw Failure.malformed("The parcel's labels do not match its public area.") }
    }

    package static func checkCanBeSent(with access: AccessControl) throws {
        let needingHost = access.conditions.having(.madeWithKey)
        guard needingHost.isEmpty else {
            throw HardwareKeyError(
                .unsupported,
                "A sender cannot set up \(needingHost.summary) on the host. Leave that out, or import the key there.")
        }
    }

    /// As PEM.
    package func encoded() throws -> Data {
        let body = try options.encoded + publicArea.encoded.sized + duplicate.sized + encryptedSeed.sized
        return PEM(label: Self.pemLabel, contents: try Self.format.frame(body)).text.utf8Data
    }

    /// What a TPM does with it, for a delivery key in memory. Nil if it was sent to another.
    package func open(with deliveryKey: SoftwareKey) throws -> (secret: SecretBuffer, auth: SecretBuffer)? {
        let sensitive = try unlessMalformed {
            try Credential.open(
                duplicate, encryptedSeed: encryptedSeed, forKeyNamed: try publicArea.name,
                endorsementKey: deliveryKey.key,
                purpose: .duplicate)
        }
        guard let sensitive else { return nil }
        return try ByteReader.parse(sensitive.exposed.dropFirst(2)) { reader in
            let (auth, _, secret) = (try reader.sized(), try reader.sized(), try reader.sized())
            return (SecretBuffer(secret), SecretBuffer(auth))
        }
    }

    package static let forOtherHardware = HardwareKeyError(
        .foreignKey,
        "The hardware cannot open this parcel: it was wrapped to another address, or was changed. Have it wrapped to "
            + "this host's address.")
}
