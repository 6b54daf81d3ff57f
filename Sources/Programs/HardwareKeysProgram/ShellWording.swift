import HardwareKeys
import HardwareKeysAge
import HardwareKeysAttestation
import HardwareKeysEncoding
package import HardwareKeysErrors
import HardwareKeysHome
import HardwareKeysPKCS11
import HardwareKeysPresenceClient
import HardwareKeysProvenance
import HardwareKeysSSH
import HardwareKeysSealedStorage
import HardwareKeysSecretService
import HardwareKeysService
import HardwareKeysTPM2

extension NextStep {
    /// What a person at a shell types for each.
    package static let inShell: [NextStep: String] = [
        .addPKCS11Token: "`hwkey pkcs11 add`",
        .addSSHKey: "`hwkey ssh add NAME`",
        .admitHost: "`hwkey authority admit`",
        .adoptKey: "`hwkey key adopt`",
        .allowEndorsementKey: "`hwkey authority allow`",
        .allowingEmpty: "--allow-empty",
        .allowsAnyBoot: "--any-boot",
        .allowsMissingHostID: "--allow-missing-host-id",
        .approveBoot: "`hwkey boot approve`",
        .approverCommand: "--approver-command",
        .authorityKeys: "--home",
        .bindSecureBootState: "--pcrs 7",
        .certificateRequest: "`hwkey csr`",
        .chooseEndorsementKey: "--ek",
        .createAuthority: "`hwkey authority init`",
        .createVault: "`hwkey vault create`",
        .deliveryAddress: "`hwkey delivery address`",
        .demandBootState: "--pcrs N=HEX",
        .diagnose: "`hwkey doctor`",
        .enableSecretService: "`hwkey secret-service enable`",
        .endLockout: "`hwkey setup --end-lockout`",
        .endLockoutWithPassword: "`hwkey setup --end-lockout --lockout-password-file FILE`",
        .endorsementPublicKey: "`hwkey enroll endorsement-key`",
        .enroll: "`hwkey enroll request`",
        .enrollWithCertificate: "`hwkey enroll request --ek-certificate`",
        .exportJSON: "--format json",
        .giveRegisterValues: "--pcrs N=HEX",
        .handOver: "`hwkey hand-over`",
        .importAsHMACKey: "--type hmac",
        .importAsP256Key: "--type p256",
        .installApproval: "`hwkey boot install`",
        .issueResponse: "`hwkey authority issue`",
        .join: "`hwkey enroll join`",
        .listKeys: "`hwkey key list`",
        .literal: "--literal",
        .lockoutPasswordFile: "--lockout-password-file",
        .makeAgeIdentity: "`hwkey age-identity NAME`",
        .makeRecoveryCode: "`hwkey vault recovery-code`",
        .nameHome: "--home",
        .nameKeys: "--key",
        .namePreviousOwner: "--from",
        .ownerPassword: "--owner-password-file",
        .passAsFile: "--file",
        .passphrase: "--passphrase-file",
        .proxying: "--proxy",
        .recoverVault: "`hwkey vault recover`",
        .recoveryCode: "--code-file",
        .removeDamagedItems: "`hwkey secret prune`",
        .removePKCS11Token: "`hwkey pkcs11 remove`",
        .removeSSHKey: "`hwkey ssh remove NAME`",
        .removingOthers: "--only",
        .renameSecret: "`hwkey secret rename`",
        .replaceRecoveryCode: "`hwkey vault recovery-code --replace`",
        .replacing: "--replace",
        .replayWindow: "--replay-window",
        .requiresPIN: "--pin",
        .requiresSecureBoot: "--require-secure-boot",
        .restrictAuthority: "`hwkey authority restrict DIR KIND`",
        .retireKeys: "`hwkey key retire NAME`",
        .rotateVault: "`hwkey vault rotate`",
        .serverUser: "HWKEY_SERVICE_USER",
        .setLockoutPassword: "`hwkey setup --lockout-password-file FILE`",
        .setUp: "`hwkey setup`",
        .setUpForImports: "`hwkey setup --imports`",
        .showBootState: "`hwkey boot show`",
        .signsAnythingForwarded: "--sign-anything",
        .startPresenceService: "`systemctl enable --now hwkey-presence.socket`",
        .startSession: "`systemctl --user enable --now hwkey-session`, or `hwkey session`",
        .takeTextExactly: "--exact",
        .tenant: "`hwkey serve --tenant NAME`",
        .thisTPMOnly: "--this-tpm-only",
        .trimText: "--trim",
        .unlockSession: "`hwkey unlock`",
        .unseen: "--unseen",
        .useDevice: "`--tpm device`",
        .useEmulator: "`--tpm emulator`",
        .useService: "`--tpm service`",
        .waiveRecoveryCode: "--no-recovery-code",
        .wrapKey: "`hwkey delivery wrap`",
        .writeRecoveryCode: "--recovery-code-file FILE",
    ].merging(Condition.Kind.allCases.map { (.drop($0), "--drop " + $0.facts.word) }) { first, _ in first }
}

extension Explanation {
    package var inShell: String { worded { NextStep.inShell[$0] } }
}

extension Error {
    package var inShell: String { ("\(self)" as Explanation).inShell }
}
