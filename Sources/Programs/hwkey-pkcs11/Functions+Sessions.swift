import CHardwareKeysPKCS11
import FoundationEssentials
import Glibc
import HardwareKeys
import HardwareKeysCryptoki

extension CK_FUNCTION_LIST {
    mutating func addSessionFunctions() {
        C_OpenSession = { slot, flags, _, _, session in
            Calls.run { module in
                let session = try Arguments.required(session)
                session.pointee = try module.openSession(in: slot, flags: flags)
            }
        }
        C_CloseSession = { session in Calls.run { try $0.closeSession(session) } }
        C_CloseAllSessions = { slot in Calls.run { try $0.closeAllSessions(in: slot) } }
        C_GetSessionInfo = { session, info in
            Calls.run(in: session) {
                try Arguments.required(info).pointee = CK_SESSION_INFO(
                    slotID: $0.slot.id, state: $0.state, flags: $0.flags, ulDeviceError: 0)
            }
        }
        C_Login = { session, userType, pin, length in
            // The PIN lies in p11-kit's buffer, which that does not wipe.
            defer { if let pin, let length = Int(exactly: length) { explicit_bzero(pin, length) } }
            return Calls.run(in: session) { try $0.logIn(as: userType, with: try Arguments.bytes(pin, length)) }
        }
        C_Logout = { session in Calls.run(in: session) { try $0.logOut() } }
    }

    mutating func addObjectFunctions() {
        C_FindObjectsInit = { session, template, count in
            Calls.run(in: session) { try $0.beginSearch(for: try Arguments.template(template, count)) }
        }
        C_FindObjects = { session, place, room, count in
            Calls.run(in: session) { session in
                let (place, count) = (try Arguments.array(place, room), try Arguments.required(count))
                count.pointee = UInt(place.update(fromContentsOf: try session.nextFound(atMost: place.count)))
            }
        }
        C_FindObjectsFinal = { session in Calls.run(in: session) { try $0.endSearch() } }
        C_DestroyObject = { session, object in Calls.run(in: session) { try $0.destroy(object) } }
        C_GetObjectSize = { session, object, size in
            Calls.run(in: session) { try Arguments.required(size).pointee = UInt(try $0.size(of: object)) }
        }
        C_GetAttributeValue = { session, object, template, count in
            Calls.run(in: session) { session in
                let template = try Arguments.array(template, count)
                let values = try session.values(of: template.map(\.type), in: object)
                // One that cannot be given does not hold up the others.
                let problems = template.indices.compactMap { template[$0].take(values[$0]) }
                if let problem = problems.first { throw problem }
            }
        }
    }

    mutating func addKeyFunctions() {
        C_SignInit = { session, mechanism, key in
            Calls.run(in: session) { session in
                // This is how programs written for version 3.0 give up a signature.
                guard let mechanism = mechanism?.pointee else { return session.cancelSigning() }
                try session.beginSigning(
                    with: mechanism.mechanism,
                    parameters: try Arguments.bytes(
                        mechanism.pParameter?.assumingMemoryBound(to: UInt8.self), mechanism.ulParameterLen), key: key)
            }
        }
        C_Sign = { session, input, length, place, room in
            Calls.run(in: session) { session in
                try Arguments.give(try session.signatureLength, to: place, room: room) {
                    try session.sign(try Arguments.bytes(input, length))
                }
            }
        }
        C_SignUpdate = { session, part, length in
            Calls.run(in: session) { try $0.addToMessage(try Arguments.bytes(part, length)) }
        }
        C_SignFinal = { session, place, room in
            Calls.run(in: session) { session in
                try Arguments.give(try session.signatureLength, to: place, room: room, session.signMessage)
            }
        }
        C_DeriveKey = { session, mechanism, key, template, count, derived in
            Calls.run(in: session) { session in
                let (mechanism, derived) = (try Arguments.required(mechanism).pointee, try Arguments.required(derived))
                let parameters = try mechanism.ecdhParameters()
                derived.pointee = try session.derive(
                    from: key, kdf: parameters.kdf,
                    sharedData: Data(try Arguments.bytes(parameters.pSharedData, parameters.ulSharedDataLen)),
                    peer: Data(try Arguments.bytes(parameters.pPublicData, parameters.ulPublicDataLen)),
                    try Arguments.template(template, count))
            }
        }
        C_GenerateRandom = { session, place, length in
            Calls.run(in: session) { session in
                let place = try Arguments.array(place, length)

                _ = place.update(from: try session.randomBytes(count: place.count))
            }
        }
    }
}

extension CK_ATTRIBUTE {
    /// - Returns: Why it has no value.
    fileprivate mutating func take(_ found: Result<SecretBytes, ReturnValue>) -> ReturnValue? {
        let room = ulValueLen
        ulValueLen = Arguments.unavailable
        switch found {
        case .failure(let problem): return problem
        case .success(let bytes):
            guard pValue == nil || bytes.count <= room else { return ReturnValue(CKR_BUFFER_TOO_SMALL) }
            if let value = pValue {
                bytes.withUnsafeBytes(UnsafeMutableRawBufferPointer(start: value, count: bytes.count).copyMemory)
            }
            ulValueLen = UInt(bytes.count)
            return nil
        }
    }
}

extension CK_MECHANISM {
    fileprivate func ecdhParameters() throws -> CK_ECDH1_DERIVE_PARAMS {
        // An older p11-kit would hand over the client's pointers as they are.
        guard Calls.module?.canDerive == true, mechanism == Mechanism.ecdh1Derive.rawValue else {
            throw ReturnValue(CKR_MECHANISM_INVALID)
        }
        guard let parameters = pParameter, ulParameterLen == MemoryLayout<CK_ECDH1_DERIVE_PARAMS>.size else {
            throw ReturnValue(CKR_MECHANISM_PARAM_INVALID)
        }
        return parameters.loadUnaligned(as: CK_ECDH1_DERIVE_PARAMS.self)
    }
}
