import CHardwareKeysPKCS11
import Glibc
import HardwareKeysCryptoki
import HardwareKeysPKCS11
import HardwareKeysProgram

extension CK_FUNCTION_LIST {
    /// Those about the module, its slots and its tokens. None reaches the hardware.
    mutating func addModuleFunctions() {
        C_Initialize = { _ in
            Calls.status {
                guard Calls.module == nil else { throw ReturnValue(CKR_CRYPTOKI_ALREADY_INITIALIZED) }
                Calls.module = try Calls.makeModule()
            }
        }
        C_Finalize = { _ in
            Calls.run { _ in
                Calls.module = nil
                Calls.releaseHardware()
                // p11-kit takes a hang-up for an answer here. If this process outlived the answer, the client would sleep
                // for a tenth of a second before it looked again.
                exit(0)
            }
        }
        C_GetInfo = { info in Calls.run { _ in try Arguments.required(info).pointee = .ours } }
        C_GetSlotList = { onlyWithToken, place, room in
            Calls.run { module in
                if place == nil { try module.lookForNewKeys() }
                let slots = try module.slotIDs(onlyWithToken: onlyWithToken != 0)
                try Arguments.give(slots.count, to: place, room: room) { slots }
            }
        }
        C_GetSlotInfo = { slot, info in
            Calls.run { try Arguments.required(info).pointee = try CK_SLOT_INFO($0.slot(slot)) }
        }
        C_GetTokenInfo = { slot, info in
            Calls.run { module in
                let token = try module.token(in: slot)
                try Arguments.required(info).pointee = try CK_TOKEN_INFO(token, module.sessions(of: token))
            }
        }
        C_GetMechanismList = { slot, place, room in
            Calls.run { module in
                let mechanisms = try module.token(in: slot).mechanisms.map(\.rawValue)
                try Arguments.give(mechanisms.count, to: place, room: room) { mechanisms }
            }
        }
        C_GetMechanismInfo = { slot, type, info in
            Calls.run { module in
                guard let mechanism = try module.token(in: slot).mechanisms.first(where: { $0.rawValue == type }) else {
                    throw ReturnValue(CKR_MECHANISM_INVALID)
                }
                try Arguments.required(info).pointee = CK_MECHANISM_INFO(
                    ulMinKeySize: mechanism.keyBits.least, ulMaxKeySize: mechanism.keyBits.most, flags: mechanism.flags)
            }
        }
    }
}

extension CK_INFO {
    fileprivate static var ours: Self {
        var info = Self()
        let numbers = Program.version.split(separator: ".").compactMap { UInt8($0) }
        info.cryptokiVersion = CK_VERSION(major: 2, minor: 40)
        info.libraryVersion = CK_VERSION(major: numbers.first ?? 0, minor: numbers.dropFirst().first ?? 0)
        Arguments.fill(&info.manufacturerID, with: TokenName.manufacturer)
        Arguments.fill(&info.libraryDescription, with: "Keys offered by hwkey")
        return info
    }
}

extension CK_SLOT_INFO {
    fileprivate init(_ slot: Slot) throws {
        self.init()
        flags = CKF_REMOVABLE_DEVICE | CKF_HW_SLOT | (try slot.hasToken ? CKF_TOKEN_PRESENT : 0)
        Arguments.fill(&slotDescription, with: "hwkey " + slot.token.label)
        Arguments.fill(&manufacturerID, with: TokenName.manufacturer)
    }
}

extension CK_TOKEN_INFO {
    /// Only a hint for dialogs, some of which set aside this much. A longer PIN is taken too.
    private static let usualLongestPIN: UInt = 255

    fileprivate init(_ token: Token, _ open: [Session]) throws {
        self.init()
        Arguments.fill(&label, with: token.label)
        Arguments.fill(&manufacturerID, with: TokenName.manufacturer)
        Arguments.fill(&model, with: token.model)
        Arguments.fill(&serialNumber, with: try token.serialNumber)
        Arguments.fill(&utcTime, with: "")
        flags = token.flags
        (ulMaxSessionCount, ulMaxRwSessionCount) = (UInt(PKCS11Module.mostSessions), UInt(PKCS11Module.mostSessions))
        (ulSessionCount, ulRwSessionCount) = (UInt(open.count), UInt(open.count(where: \.isReadWrite)))
        (ulMinPinLen, ulMaxPinLen) = (1, Self.usualLongestPIN)
        (ulTotalPublicMemory, ulFreePublicMemory) = (Arguments.unavailable, Arguments.unavailable)
        (ulTotalPrivateMemory, ulFreePrivateMemory) = (Arguments.unavailable, Arguments.unavailable)
    }
}
