import CHardwareKeysTSS
import FoundationEssentials
import HardwareKeys
import HardwareKeysPrimitives
import HardwareKeysTPM2Wire

extension ESYS {
    struct Object {
        let handle: Handle
        let name: Data
        /// Nil for anything but an RSA or ECC key.
        let publicArea: PublicArea?
        let isPersistent: Bool
    }

    /// Nil when nothing is at that persistent handle.
    func object(at tpmHandle: UInt32) throws -> Object? {
        guard let handle = try resource(at: tpmHandle) else { return nil }
        return try describe(handle, isPersistent: true)
    }

    func resource(at tpmHandle: UInt32) throws -> Handle? {
        var handle = Self.none
        do {
            try finish(Esys_TR_FromTPMPublic(context, tpmHandle, Self.none, Self.none, Self.none, &handle))
            return handle
        } catch let code as ResponseCode where code.matches(ResponseCode.handle) {
            return nil
        }
    }

    func createPrimary(_ template: PublicArea, in hierarchy: Handle, session: Handle = password) throws -> Object {
        try Arena.with { arena in
            var handle = Self.none
            try finish(
                Esys_CreatePrimary(
                    context, hierarchy, try using(session), Self.none, Self.none, arena.zeroed(),
                    try arena.public(template),
                    arena.zeroed(), arena.zeroed(), &handle, nil, nil, nil, nil))
            return try describe(handle, isPersistent: false)
        }
    }

    func create(
        _ template: PublicArea, auth: SecretBuffer?, under parent: Handle, session: Handle
    ) throws -> (PublicArea, privateArea: Data) {
        try Arena.with { arena in
            let sensitive = arena.zeroed(TPM2B_SENSITIVE_CREATE.self)
            if let auth { try Arena.fill(&sensitive.pointee.sensitive.userAuth, with: auth) }
            let (outPublic, outPrivate) = (arena.result(TPM2B_PUBLIC.self), arena.result(TPM2B_PRIVATE.self))
            try finish(
                Esys_Create(
                    context, parent, try using(session, .secretArgument), Self.none, Self.none, sensitive,
                    try arena.public(template), arena.zeroed(), arena.zeroed(), outPrivate.slot, outPublic.slot, nil,
                    nil, nil))
            let publicArea = try ByteReader.parse(try outPublic.marshalled(by: Tss2_MU_TPM2B_PUBLIC_Marshal)) {
                try $0.sized()
            }
            return (try PublicArea(parsing: publicArea), try outPrivate.contents().exposed)
        }
    }

    func load(_ publicArea: PublicArea, privateArea: Data, under parent: Handle) throws -> Handle {
        try Arena.with { arena in
            var handle = Self.none
            try finish(
                Esys_Load(
                    context, parent, Self.password, Self.none, Self.none, try arena.sized(privateArea),
                    try arena.public(publicArea), &handle))
            return handle
        }
    }

    /// In the owner hierarchy, because the null hierarchy's tickets are of no use to PolicyAuthorize.
    func loadExternal(_ publicArea: PublicArea) throws -> Handle {
        try Arena.with { arena in
            var handle = Self.none
            try finish(
                Esys_LoadExternal(
                    context, Self.none, Self.none, Self.none, nil, try arena.public(publicArea), Self.ownerHierarchy,
                    &handle))
            return handle
        }
    }

    func persist(_ object: Handle, at tpmHandle: UInt32, session: Handle) throws {
        var persistent = Self.none
        try finish(
            Esys_EvictControl(
                context, Self.ownerHierarchy, object, try using(session), Self.none, Self.none, tpmHandle, &persistent))
        forget(persistent)
    }

    private func describe(_ handle: Handle, isPersistent: Bool) throws -> Object {
        let (name, publicArea) = try record(of: handle)
        return Object(
            handle: handle, name: name, publicArea: try? PublicArea(parsing: publicArea), isPersistent: isPersistent)
    }

    /// The public area that ESYS holds, and would salt to. It takes the TPM's word for the name, so that is checked here.
    func record(of handle: Handle) throws -> (name: Data, publicArea: Data) {
        var buffer: UnsafeMutablePointer<UInt8>?
        var count = 0
        try Self.check(Esys_TR_Serialize(context, handle, &buffer, &count))
        defer { Esys_Free(buffer) }
        // The TPM's handle, the name, a type and the public area.
        var reader = ByteReader(Data(UnsafeRawBufferPointer(start: buffer, count: count)).dropFirst(4))
        let name = try reader.sized()
        _ = try reader.integer(UInt32.self)
        let publicArea = try reader.sized()
        var nameReader = ByteReader(name)
        guard let hash = TPMAlgorithm.hashes[try nameReader.integer()] else { return (Data(), Data()) }
        guard try hash.digest(publicArea) == nameReader.rest() else {
            throw HardwareKeyError.badResponse("an object does not match its name")
        }
        return (name, publicArea)
    }
}

extension Arena {
    fileprivate func `public`(_ publicArea: PublicArea) throws -> UnsafeMutablePointer<TPM2B_PUBLIC> {
        try unmarshalled(try publicArea.encoded.sized, by: Tss2_MU_TPM2B_PUBLIC_Unmarshal)
    }
}
