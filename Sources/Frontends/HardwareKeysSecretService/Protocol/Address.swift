import FoundationEssentials
import HardwareKeys
import HardwareKeysDBus
import HardwareKeysEncoding

/// What an object's path stands for.
package enum Address: Sendable {
    package enum Collection: Sendable {
        case named(String)
        case alias(String)

        var isInMemory: Bool {
            switch self {
            case .named(let name), .alias(let name): name == Names.inMemory
            }
        }
    }

    case service
    case portal
    case collection(Collection)
    case item(Collection, name: String)
    /// A locked vault can't be searched, and an empty answer would make clients start over. So they get one locked item that
    /// stands for whatever their search will find. Nil is all collections.
    case search(Collection?, attributes: [String: String])
    case session(String)
    case prompt(String)

    private static let (inOne, inAll) = ("_q", "_s")
    private static let longestSearch = 16 << 10

    package init?(path: String) {
        guard path != Names.portalPath else {
            self = .portal
            return
        }
        guard path == Names.root || path.hasPrefix(Names.root + "/") else { return nil }
        let parts = path.dropFirst(Names.root.count).split(separator: "/").map(String.init)
        switch (parts.first, parts.count) {
        case (nil, _): self = .service
        case ("session", 2): self = .session(parts[1])
        case ("prompt", 2): self = .prompt(parts[1])
        case ("collection", 2...3), ("aliases", 2...3):
            guard let name = Self.name(in: parts[1]) else { return nil }
            let collection: Collection = parts[0] == "aliases" ? .alias(name) : .named(name)
            guard let address = parts.count == 2 ? .collection(collection) : Self.member(parts[2], of: collection)
            else {
                return nil
            }
            self = address
        default: return nil
        }
    }

    package var path: String {
        switch self {
        case .service: Names.root
        case .portal: Names.portalPath
        case .collection(.named(let name)): Names.root + "/collection/" + Self.element(for: name)
        case .collection(.alias(let name)): Names.root + "/aliases/" + Self.element(for: name)
        case .item(let collection, let name): Self.collection(collection).path + "/" + Self.element(for: name)
        case .search(let collection, let attributes):
            Self.collection(collection ?? .named(Names.login)).path + "/"
                + (collection == nil ? Self.inAll : Self.inOne)
                + Data(attributes.sorted { $0.key < $1.key }.flatMap { "\($0)\0\($1)\0".utf8 }).hex
        case .session(let name): Names.root + "/session/" + name
        case .prompt(let name): Names.root + "/prompt/" + name
        }
    }

    var interface: String { Interface.all(of: self)[0].name }

    /// Whether it locks with the vault.
    var isInVault: Bool {
        switch self {
        case .collection(let collection), .item(let collection, _): !collection.isInMemory
        case .search(let collection, _): collection?.isInMemory != true
        case .service, .portal, .session, .prompt: false
        }
    }

    static func checkSearch(_ attributes: [String: String]) throws {
        try Limit.check(
            attributes.reduce(0) { $0 + $1.key.utf8.count + $1.value.utf8.count + 2 }, atMost: longestSearch,
            "The search")
    }

    /// A path's element has only letters, digits and underscores.
    private static func element(for name: String) -> String {
        name.utf8.reduce(into: "") { element, byte in
            let character = Character(Unicode.Scalar(byte))
            element +=
                character.isASCII && (character.isLetter || character.isNumber)
                ? String(character) : "_" + Data([byte]).hex
        }
    }

    static func name(in element: String) -> String? {
        let pieces = element.split(separator: "_", omittingEmptySubsequences: false)
        var bytes = Data((pieces.first ?? "").utf8)
        for piece in pieces.dropFirst() {
            guard let byte = Data(hex: piece.prefix(2)), byte.count == 1 else { return nil }
            bytes += byte + piece.dropFirst(2).utf8
        }
        return bytes.count <= Limit.name && !bytes.contains(0) ? String(validating: bytes, as: UTF8.self) : nil
    }

    private static func member(_ element: String, of collection: Collection) -> Address? {
        guard element.hasPrefix(inOne) || element.hasPrefix(inAll) else {
            return name(in: element).map { .item(collection, name: $0) }
        }
        guard let bytes = Data(hex: element.dropFirst(2)) else { return nil }
        var texts = bytes.split(separator: 0, omittingEmptySubsequences: false).map {
            String(decoding: $0, as: UTF8.self)
        }[...]
        var attributes: [String: String] = [:]
        while let key = texts.popFirst(), let value = texts.popFirst() { attributes[key] = value }
        return .search(element.hasPrefix(inOne) ? collection : nil, attributes: attributes)
    }
}
