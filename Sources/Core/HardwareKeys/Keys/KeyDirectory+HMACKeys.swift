/// HMAC keys share their names with P-256 keys, and are listed, renamed and deleted as those are.
extension KeyDirectory {
    /// The HMAC key of this name, or nil if there is none. It must have `accessControl`, and `origin` if you give one.
    public func hmacKey(
        named name: String, requiring accessControl: AccessControl = .unrestricted, origin: KeyOrigin? = nil
    )
        async throws -> HardwareHMACKey?
    {
        try await storedKey(named: name, requiring: accessControl, origin: origin).map(HardwareHMACKey.init)
    }

    /// The HMAC key of this name, created if there is none, by the rules of ``key(named:creatingWith:)``.
    public func hmacKey(named name: String, creatingWith options: KeyOptions) async throws -> HardwareHMACKey {
        try HardwareHMACKey(try await findOrCreateKey(named: name, options: try options.checked(for: .hmac)).key)
    }

    /// Keeps an HMAC key under a name that is not yet taken.
    @discardableResult
    public func addHMACKey(_ key: HardwareHMACKey, named name: String) async throws -> HardwareHMACKey {
        try HardwareHMACKey(try await add(key.stored, named: name))
    }

    /// Gives an HMAC key another PIN, as ``changePIN(ofKeyNamed:to:)`` does.
    @discardableResult
    public func changePIN(ofHMACKeyNamed name: String, to newPIN: PIN? = nil) async throws -> HardwareHMACKey {
        let old = try HardwareHMACKey(try await requiredStoredKey(named: name))
        return try HardwareHMACKey(try await changePIN(of: old.stored, named: name, to: newPIN))
    }
}
