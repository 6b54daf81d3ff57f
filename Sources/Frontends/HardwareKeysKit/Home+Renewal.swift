public import FoundationEssentials
import HardwareKeys
public import HardwareKeysAttestation
import HardwareKeysCrypto
import HardwareKeysEncoding
public import HardwareKeysHome
public import HardwareKeysIdentity
import HardwareKeysPKCS11
import HardwareKeysSSH
import HardwareKeysSealedStorage
import HardwareKeysSystem

extension Home {
    /// What a renewal does besides.
    public struct RenewalOptions: OptionSet, Sendable {
        /// The bits of the set.
        public let rawValue: UInt8

        /// Creates a set from its bits.
        public init(rawValue: UInt8) { self.rawValue = rawValue }

        /// Renews even if that is not due.
        public static let force = Self(rawValue: 1)
        /// Gives the name a new key with each new certificate. Running programs can use the former one until the next.
        public static let newKey = Self(rawValue: 2)
        /// Offers the key through PKCS #11. One that is offered already gets its new certificate anyway.
        public static let offer = Self(rawValue: 4)
    }

    /// Gets a TLS certificate from the authority that this host has joined, once two thirds of the present one's lifetime are over.
    ///
    /// If that fails, the present certificate stays.
    ///
    /// - Parameters:
    ///   - name: The key's name. A missing key is made, for signing only.
    ///   - file: Where the certificate is kept, as PEM. It is replaced all at once.
    ///   - names: By default all that the host is admitted with.
    ///   - options: What to do besides.
    ///   - transport: It need not be trusted.
    ///   - hook: Puts a new certificate to use, as by reloading a server. If it throws, the next call runs it again.
    /// - Returns: Whether there is a new certificate.
    @discardableResult
    public func renewCertificate(
        forKeyNamed name: String, at file: URL, names: [AlternativeName] = [], options: RenewalOptions = [],
        via transport: AttestationService.Transport, hook: (@Sendable () async throws -> Void)? = nil
    ) async throws -> Bool {
        _ = try await attestation.joinedRoots()
        let path = "/" + FileSystem.components(of: file.filePath).joined(separator: "/")
        guard !Destination.isStream(file.filePath) else {
            throw HardwareKeyError(
                .invalidInput, "\(file.filePath.quoted) is no regular file, so it cannot keep a certificate. Name one.")
        }
        try checkIsNotItsOwn(path)
        let lock = try await offload { try lockRenewals(ofKeyNamed: name) }
        defer { withExtendedLifetime(lock) {} }
        let known = try await offload { try renewalRecord(ofFile: path) }
        let renewal = Renewal(
            home: self,
            record: RenewalRecord(
                keyName: name, path: path, digest: known?.digest ?? Data(), isHookOwed: known?.isHookOwed == true),
            names: names, options: options, hook: hook)
        return try await renewal.run(via: transport)
    }
}

/// One run for one file, during which no other has its key.
private final class Renewal {
    private let home: Home
    private var record: RenewalRecord
    private let names: [AlternativeName]
    private let options: Home.RenewalOptions
    private let hook: (@Sendable () async throws -> Void)?
    private var name: String { record.keyName }

    init(
        home: Home, record: RenewalRecord, names: [AlternativeName], options: Home.RenewalOptions,
        hook: (@Sendable () async throws -> Void)?
    ) {
        (self.home, self.record, self.names, self.options, self.hook) = (home, record, names, options, hook)
    }

    func run(via transport: AttestationService.Transport) async throws -> Bool {
        let existing = try await home.keys.signingKey(named: name)
        if let existing, !options.contains(.force), let certificate = try await currentCertificate(of: existing) {
            try await offer(certificate)
            try await runHookIfOwed()
            return false
        }
        let destination = try Irreplaceable.destination(record.path, mode: 0o666, for: .ordinary)
        // A server that missed its last reload is still on the former key, which a rotation would take from it.
        let isCaughtUp = (try? await runHookIfOwed()) != nil
        var (next, obstacle): (HardwareSigningKey?, (any Error)?)
        if options.contains(.newKey), existing != nil, isCaughtUp {
            _ = try await home.sshKeyNames()  // Marks the SSH keys of release 0.2.0 as such.
            do { next = try await home.keys.addKey(to: name, isPresent: false, evenIfOffered: true) } catch
                where error.hardwareKeyCode == .invalidInput
            {
                obstacle = error  // The certificate must not run out over it.
            }
        }
        let key =
            if let key = next ?? existing { key } else {
                try await home.keys.signingKey(named: name, creatingWith: KeyOptions(usage: .signing))
            }
        try key.stored.require(.signing)
        let certificate = try await home.attestation.tlsCertificate(for: key, names: names, via: transport)
        try destination.file.write(certificate.pem.utf8Data)
        try await install(certificate, in: destination, rotating: next != nil)
        try await runHookIfOwed()
        // Nothing can have been encrypted to a key that only signs.
        if next?.usage == .signing { _ = try await home.keys.retireFormerKeys(named: name, keepingNewest: 1) }
        if let obstacle { throw obstacle.reworded { "The certificate was renewed for the present key. \($0)" } }
        return true
    }

    /// The file comes last, so whatever is cut short before it is done again by the next run.
    private func install(_ certificate: Certificate, in destination: Destination, rotating: Bool) async throws {
        try Task.checkCancellation()
        record.digest = try RenewalRecord.digest(names: AlternativeName.encode(names), certificate: certificate)
        record.isHookOwed = record.isHookOwed || hook != nil
        try await save()
        if rotating { _ = try await home.keys.addKey(to: name, isPresent: true, evenIfOffered: true) }
        try await offer(certificate)
        try await offload { try destination.finish() }
    }

    /// Nil if a renewal is due.
    private func currentCertificate(of key: HardwareSigningKey) async throws -> Certificate? {
        guard let certificate = try await offload({ [record] in try record.certificate() }),
            try record.digest == RenewalRecord.digest(names: AlternativeName.encode(names), certificate: certificate),
            try certificate.publicKey?.hasSamePublicKey(as: key.publicKey.raw.openSSLKey) == true,
            let start = certificate.validity?.start, let due = certificate.renewalTime, start <= Date(), Date() < due
        else { return nil }
        return certificate
    }

    private func offer(_ certificate: Certificate) async throws {
        guard try options.contains(.offer) || home.keys.files.isOffered(name) else { return }
        _ = try await home.offerKey(named: name, certificates: certificate.der)
    }

    private func runHookIfOwed() async throws {
        guard record.isHookOwed, let hook else { return }
        try await hook()
        record.isHookOwed = false
        try await save()
    }

    private func save() async throws { try await offload { [home, record] in try home.keep(record) } }
}
