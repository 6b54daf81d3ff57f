import FoundationEssentials
import HardwareKeysEncoding
import HardwareKeysSystem

extension KeyDirectory {
    private static let mostFormerKeys = 32

    /// The present, next and former keys of this name, or nil if there is none. It needs no hardware.
    public func keySet(named name: String, requiring accessControl: AccessControl = .unrestricted) async throws
        -> KeySet?
    {
        guard let versions = try await versions(named: name)?.versions else { return nil }
        func key(_ version: KeyVersions.Version) throws -> HardwareKey {
            let key = try restore(version.wrapped, name: name)
            try key.accessControl.require(accessControl, of: key.label)
            return try HardwareKey(key)
        }
        return try KeySet(
            present: key(versions.present), next: versions.next.map(key), former: versions.former.map(key))
    }

    /// Makes the key that the next rotation will put in force, so that you can publish it first. If there is one, it stays.
    @discardableResult
    public func prepareNextKey(named name: String) async throws -> AnyPublicKey {
        try await addKey(to: name, isPresent: false).publicKey
    }

    /// Gives a name a new key with the same usage, conditions and PIN, all at once. The former keys still verify and decrypt.
    ///
    /// It takes the next key, if one was prepared. A key that other programs or keys rely on is refused.
    @discardableResult
    public func rotateKey(named name: String) async throws -> AnyPublicKey {
        try await addKey(to: name, isPresent: true).publicKey
    }

    /// Deletes a name's former keys, and revokes those that are revocable. What was encrypted to them is lost.
    ///
    /// - Returns: How many there were.
    @discardableResult
    public func retireFormerKeys(named name: String) async throws -> Int {
        try await retireFormerKeys(named: name, keepingNewest: 0)
    }

    package func retireFormerKeys(named name: String, keepingNewest kept: Int) async throws -> Int {
        guard let retired = try await versions(named: name)?.versions.former.dropFirst(kept).map(\.wrapped) else {
            throw missing(name)
        }
        guard !retired.isEmpty else { return 0 }
        try Task.checkCancellation()
        return try await ignoringCancellation {
            // Without its file, nothing could revoke a key's copies.
            try await free(retired, named: name)
            while case (let file, var versions)? = try await self.versions(named: name) {
                versions.former.removeAll { retired.contains($0.wrapped) }
                if try await replace(file, of: name, with: versions) { break }
            }
            return retired.count
        }
    }

    /// - Parameter evenIfOffered: For a caller that moves the PKCS #11 offer to the new key.
    package func addKey(to name: String, isPresent: Bool, evenIfOffered: Bool = false) async throws
        -> HardwareSigningKey
    {
        guard case (let file, var versions)? = try await versions(named: name) else { throw missing(name) }
        let old = try restore(versions.present.wrapped, name: name)
        try await checkMayRotate(old, named: name, formerCount: versions.former.count, evenIfOffered: evenIfOffered)
        var made: StoredKey?
        if versions.next == nil { made = try await successor(of: old) }
        let new = versions.next ?? KeyVersions.Version(wrapped: made?.dataRepresentation ?? Data(), created: Date())
        do {
            versions.present.created = try await offload { [versions] in
                try versions.present.created ?? files.creationTime(of: name)
            }
            if isPresent { (versions.former, versions.present) = ([versions.present] + versions.former, new) }
            versions.next = isPresent ? nil : new
            guard try await replace(file, of: name, with: versions) else { throw Self.changedMeanwhile(old) }
        } catch {
            // A failure of the disk may come after the file is in place.
            let stored = try? await ignoringCancellation {
                try await self.versions(named: name)?.versions.all.map(\.wrapped) ?? []
            }
            if stored?.contains(new.wrapped) == false { await made?.discard() }
            throw error
        }
        return try HardwareSigningKey(try restore(new.wrapped, name: name))
    }

    /// All keys of a name have one PIN, or trying the former ones would cost tries.
    private func successor(of old: StoredKey) async throws -> StoredKey {
        try await old.checkIsThisHardwares()
        let pin = try await old.askPIN(to: "rotate it")
        if let pin {
            try await old.authenticated(by: authentication.presenting(pin), reason: "rotate it").useOnRandomInput()
        }
        return try await StoredKey.create(
            in: store, old.attributes.options, name: old.name, authentication: authentication, pin: pin
        ).key
    }

    private func checkMayRotate(_ key: StoredKey, named name: String, formerCount: Int, evenIfOffered: Bool)
        async throws
    {
        func refusal(_ reason: Explanation) -> HardwareKeyError {
            HardwareKeyError(.invalidInput, advising: "The \(key.label) was not rotated. " + reason)
        }
        guard key.algorithm != .hmac else {
            throw refusal("A new HMAC key would give other codes and data keys. Make one under another name.")
        }
        guard formerCount < Self.mostFormerKeys else {
            throw refusal("It has \(formerCount) former keys, which is the limit. First use \(step: .retireKeys).")
        }
        let certificates = try files.path(name, suffix: KeyFiles.sshCertificateSuffix)
        let ties: [(suffix: String, reason: Explanation)] = [
            (
                KeyFiles.offerSuffix,
                "Programs use it through PKCS #11. First use \(step: .removePKCS11Token), and offer the new key afterwards."
            ),
            (
                KeyFiles.sshOfferSuffix,
                "Servers know it from the SSH agent. First use \(step: .removeSSHKey), and add the new key afterwards."
            ),
            (
                KeyFiles.sshCertificateSuffix,
                "It has a certificate, which would not fit a new key. First remove \(certificates.quoted)."
            ),
        ]
        for tie in ties where !evenIfOffered || tie.suffix != KeyFiles.offerSuffix {
            if try await offload({ try FileSystem.exists(try files.path(name, suffix: tie.suffix)) }) {
                throw refusal(tie.reason)
            }
        }
        for (other, found) in try await allKeys() where (try? found.get())?.accessControl.relies(on: key) == true {
            throw refusal("The key \(other.quoted) works only with its approval. Make a new key under another name.")
        }
    }

    /// The present key first. It blocks.
    package func allVersions(named name: String) throws -> [StoredKey] {
        try files.file(name).map { try KeyVersions(parsing: $0).all.map { try restore($0.wrapped, name: name) } } ?? []
    }

    func versions(named name: String) async throws -> (file: Data, versions: KeyVersions)? {
        try await offload { try files.file(name).map { ($0, try KeyVersions(parsing: $0)) } }
    }

    /// False if the file has changed.
    func replace(_ file: Data, of name: String, with versions: KeyVersions) async throws -> Bool {
        let new = try versions.encoded()
        try Limit.check(new.count, atMost: Limit.smallFile, "The file with all keys of this name")
        return try await offload { try files.replace(name, file, with: new) }
    }

    /// A key that is damaged, or is other hardware's, has nothing here to free.
    func free(_ wrappedKeys: [Data], named name: String) async throws {
        for key in try wrappedKeys.compactMap({ wrapped in try unlessDamaged { try restore(wrapped, name: name) } }) {
            do { try await key.delete() } catch  where error.hardwareKeyCode == .foreignKey {}
        }
    }

    /// Those of every name, former and next ones included.
    package func everyVersion(skippingUnreadable: Bool) async throws -> [StoredKey] {
        try await offload {
            try files.names().flatMap { name in
                do { return try allVersions(named: name) } catch  where skippingUnreadable && error.mayBlameInput {
                    return []
                }
            }
        }
    }

    static func changedMeanwhile(_ key: StoredKey) -> HardwareKeyError {
        HardwareKeyError(.storageFailure, "The \(key.label) changed meanwhile, and was left so. Try again.")
    }
}

extension AccessControl {
    package func relies(on key: StoredKey) -> Bool {
        key.publicKey?.p256.map(approvingKeys.contains) ?? false
    }
}
