package import FoundationEssentials
package import HardwareKeys
import HardwareKeysCrypto
import HardwareKeysEncoding

/// A key's certificate and those of its issuers, as a user gives them.
package enum CertificateChain {
    /// Puts them in order, from the key's own upwards. Any that is no part of that chain is refused.
    package static func read(_ contents: Data, for publicKey: AnyPublicKey, called label: String) throws
        -> [CertificateFields]
    {
        try Limit.check(contents.count, atMost: Limit.smallFile, "The certificate file")
        var others = try certificates(in: contents)
        let own = try others.filter { try isFor(publicKey, $0) }
        guard !own.isEmpty else {
            throw refusal("The certificate is not for the \(label). Have one made from \(step: .certificateRequest).")
        }
        guard own.count == 1 else { throw refusal("The file has several certificates for the \(label). Keep one.") }
        var chain = own
        others.removeAll { $0.der == own[0].der }
        while let next = try others.firstIndex(where: { other in try chain.contains { try $0.namesAsIssuer(other) } }) {
            chain.append(others.remove(at: next))
        }
        guard others.isEmpty else {
            throw refusal("The file has a certificate that is neither for the \(label) nor an issuer's. Take it out.")
        }
        return try chain.map { try CertificateFields(der: $0.der) }
    }

    private static func certificates(in contents: Data) throws -> [Certificate] {
        let encodings = try Certificate.encodings(in: Certificate.unpacked(contents))
        let found = try encodings.uniqued.map(Certificate.init(der:))
        guard !found.isEmpty, found.allSatisfy({ $0 != nil }) else {
            throw refusal(
                "The file is not a certificate or a chain. Give PEM, DER, PKCS #7 or PKCS #12.")
        }
        return found.compactMap(\.self)
    }

    private static func isFor(_ publicKey: AnyPublicKey, _ certificate: Certificate) throws -> Bool {
        let encoded = try CertificateFields(der: certificate.der).publicKey
        return try unlessMalformed { try AnyPublicKey(parsing: encoded) } == publicKey
    }

    private static func refusal(_ message: Explanation) -> HardwareKeyError {
        HardwareKeyError(.invalidInput, advising: message)
    }
}

extension CertificateFields {
    package var validity: (start: Date, end: Date)? {
        get throws { try Certificate(der: der)?.validity }
    }

    /// A new certificate may start by the authority's clock, which can be some minutes ahead.
    var isValidNow: Bool {
        get throws { try validity.map { $0.start <= Date() + 300 && Date() <= $0.end } ?? false }
    }
}
