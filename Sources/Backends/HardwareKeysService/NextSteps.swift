package import HardwareKeysErrors

extension NextStep {
    package static let handOver = NextStep("hwkey hand-over")
    package static let serverUser = NextStep("serverUser:")
    package static let tenant = NextStep("tenant:")
}
