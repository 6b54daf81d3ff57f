import FoundationEssentials
import HardwareKeys
import HardwareKeysPrimitives
import HardwareKeysTPM2Wire

extension Workspace {
    private static let nvBufferMax: UInt32 = 0x12c

    func endorsement(_ kind: EndorsementKeyKind?) throws -> Endorsement {
        func isWanted(_ profile: EndorsementProfile) -> Bool { profile.kind == kind ?? profile.kind }
        let indices = try endorsementIndices()
        let certified = EndorsementProfile.all.first { isWanted($0) && indices.contains($0.certificateIndex) }
        let profile = certified ?? EndorsementProfile.all.first(where: isWanted) ?? EndorsementProfile.all[0]
        let stored = try read([profile.certificateIndex], among: indices) ?? Data()
        let certifiedKey = try Certificate.first(in: stored)?.publicKey
        let key = try withEndorsementKey(profile, indices) { area in
            try unlessMalformed { try certifiedKey?.hasSamePublicKey(as: area.openSSLKey) }
                ?? area.matches(template: profile.template())
        } _: { _, area in
            area
        }
        guard let key else {
            throw HardwareKeyError(
                .hardwareFailure,
                "The TPM's endorsement certificate is not for its \(profile.kind) key. Choose another kind of endorsement key."
            )
        }
        return Endorsement(
            publicArea: try key.encoded, certificate: stored,
            intermediates: try read(indices.filter(EndorsementProfile.intermediateIndices.contains), among: indices)
                ?? Data(),
            manufacturer: try bus.properties(Self.manufacturer...Self.manufacturer)[Self.manufacturer] ?? 0)
    }

    func activate(credential: Data, encryptedSeed: Data, attestationKey: WrappedKey, endorsementKey: PublicArea) throws
        -> SecretBuffer
    {
        let (key, session) = (try load(attestationKey), try session(saltedTo: attestationKey.parent))
        let indices = try endorsementIndices()
        let isLowRange = !endorsementKey.attributes.contains(.userWithAuth)
        try flush(&policySession)
        // Started now, because the endorsement key will take the last free slot.
        let policy = isLowRange ? try policySession(saltedTo: attestationKey.parent).handle : ESYS.password
        for profile in EndorsementProfile.all
        where try profile.template().curve == endorsementKey.curve && profile.isLowRange == isLowRange {
            let secret = try withEndorsementKey(profile, indices) {
                $0 == endorsementKey
            } _: { handle, _ in
                if isLowRange {
                    try withEndorsementAuth { try esys.policySecret(policy, of: ESYS.endorsementHierarchy) }
                }
                do {
                    return try esys.activate(
                        credential: credential, encryptedSeed: encryptedSeed, for: (key, session.handle),
                        under: (handle, policy))
                } catch let status as ResponseCode where status.blamesParameter {
                    try flush(&policySession)
                    throw Refusal(
                        .decryptionFailed,
                        "The TPM cannot open this response: it was made for another TPM. Enroll again from this host.",
                        status)
                } catch let status as ResponseCode where status.matches(ResponseCode.lockout, ResponseCode.authFail) {
                    throw Refusal(Lockout.lockedOut(status, state: try? Lockout(reading: bus)))
                }
            }
            if let secret { return secret }
        }
        throw HardwareKeyError(
            .hardwareFailure, "The TPM no longer has the endorsement key of the request. Enroll again.")
    }

    /// Runs `body` with the persistent endorsement key that `isWanted`, or else with the one that the profile derives.
    private func withEndorsementKey<Value>(
        _ profile: EndorsementProfile, _ indices: [UInt32], where isWanted: (PublicArea) throws -> Bool,
        _ body: (ESYS.Handle, PublicArea) throws -> Value
    ) throws -> Value? {
        func use(_ object: ESYS.Object?) throws -> Value? {
            guard let object else { return nil }
            return try cleaningUp {
                try release(object)
            } after: {
                try object.publicArea.flatMap { try isWanted($0) ? try body(object.handle, $0) : nil }
            }
        }
        try freeSlot()
        for handle in try bus.handles(from: EndorsementProfile.persistentHandles.lowerBound)
        where EndorsementProfile.persistentHandles.contains(handle) {
            if let value = try use(try esys.object(at: handle)) { return value }
        }
        let template = try profile.template(
            stored: try read([profile.templateIndex], among: indices),
            nonce: try read(profile.nonceIndex.map { [$0] } ?? [], among: indices))
        return try use(try withEndorsementAuth { try esys.createPrimary(template, in: ESYS.endorsementHierarchy) })
    }

    private func withEndorsementAuth<Value>(_ body: () throws -> Value) throws -> Value {
        do {
            return try body()
        } catch let status as ResponseCode where status.matches(ResponseCode.badAuth) {
            throw Refusal(
                .ownerPasswordRequired,
                "The TPM has an endorsement password. Empty it with `tpm2_changeauth -c endorsement` while you enroll, then set it again.",
                status)
        }
    }

    /// The contents of those indices that exist, joined.
    private func read(_ wanted: [UInt32], among indices: [UInt32]) throws -> Data? {
        let present = wanted.filter(indices.contains)
        guard !present.isEmpty else { return nil }
        let pieceSize = Int(
            min(max(try bus.properties(Self.nvBufferMax...Self.nvBufferMax)[Self.nvBufferMax] ?? 512, 32), 1024))
        let session = try anySession().handle
        let parts = try present.compactMap { try esys.readIndex($0, pieceSize: pieceSize, session: session) }
        return parts.isEmpty ? nil : parts.reduce(Data(), +)
    }
}
