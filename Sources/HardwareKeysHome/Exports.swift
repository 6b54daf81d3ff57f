// One import serves the common case. Each of these can be imported without the others.
@_exported public import FoundationEssentials
@_exported public import HardwareKeys
@_exported public import HardwareKeysAttestation
@_exported public import HardwareKeysECIES
@_exported public import HardwareKeysIdentity
@_exported public import HardwareKeysSealedStorage
@_exported public import HardwareKeysTPM2
