package import FoundationEssentials
package import HardwareKeys
import HardwareKeysEncoding
import HardwareKeysSystem

extension Home {
    private static let keyFileEndings = [".pem", ".der", ".pub", ".crt", ".jwk"]

    /// The public key that one word stands for: a key's name, a file, or the key itself as text.
    ///
    /// - Parameter read: Reads the file that the word names. `-` is always one.
    package func publicKey(meantBy word: String, read: () throws -> Data) async throws -> P256PublicKey {
        func fromFile() throws -> P256PublicKey {
            let contents = try read()
            do {
                return try P256PublicKey(parsing: contents)
            } catch {
                throw error.reworded { "\(word.quoted): \($0)" }
            }
        }
        guard word != "-" else { return try fromFile() }
        let isFile = FileSystem.mode(of: word) != nil && !FileSystem.isFolder(word)
        if let named = try await namedKey(word, isAlsoAFile: isFile) {
            if isFile, let inFile = try unlessMalformed(fromFile), inFile != named {
                throw HardwareKeyError(
                    .invalidInput,
                    "\(word.quoted) is both a key's name and a file that holds another key. Write ./\(word.escaped) for the file, "
                        + "or work in another folder.")
            }
            return named
        }
        if isFile { return try fromFile() }

        // Calling it a missing file would copy what may be a private key into the log.
        let isSurelyKeyText = word.contains("-----") || word.hasPrefix("{") || word.hasPrefix("AGE-")
        if isSurelyKeyText { return try P256PublicKey(parsing: word) }
        if let key = try unlessMalformed({ try P256PublicKey(parsing: word) }) { return key }
        let looksLikePath =
            ["/", "./", "../"].contains(where: word.hasPrefix) || Self.keyFileEndings.contains(where: word.hasSuffix)
        guard looksLikePath else {
            throw HardwareKeyError(
                .notFound, "There is no key and no file named \(word.quoted). See `KeyDirectory.names()`.")
        }
        return try fromFile()  // For the error.
    }

    private func namedKey(_ word: String, isAlsoAFile: Bool) async throws -> P256PublicKey? {
        guard (1...Limit.name).contains(word.utf8.count) else { return nil }
        // A file is usable even where the home is not.
        if isAlsoAFile, (try? keys.files.contains(word)) != true { return nil }
        return try await keys.key(named: word)?.publicKey
    }
}
