/// What a PC's registers usually measure, after the TCG's firmware profile and the Linux TPM PCR Registry.
package enum PCR {
    package static let secureBoot = 7
    /// The firmware measures into these before any system starts.
    package static let ofFirmware = 0...7

    package static func purpose(of index: Int) -> String {
        switch index {
        case 0: "firmware code"
        case 1: "firmware settings and hardware"
        case 2: "code of add-in cards"
        case 3: "settings of add-in cards"
        case 4: "boot loader and what it starts"
        case 5: "partition table and boot settings"
        case 6: "platform manufacturer's events"
        case 7: "Secure Boot state and keys"
        case 8: "GRUB's commands and kernel command line"
        case 9: "initrd and files that GRUB read"
        case 10: "files measured by IMA"
        case 11: "unified kernel image and boot phase"
        case 12: "kernel command line and credentials"
        case 13: "system extensions"
        case 14: "shim's machine owner keys"
        case 15: "machine identity and volume keys"
        case 16: "debugging"
        case 17...22: "dynamic root of trust"
        default: "applications"
        }
    }

    package static func describe(_ indices: [Int]) -> String {
        indices.map { "PCR \($0) (\(purpose(of: $0)))" }.joined(separator: ", ")
    }
}
