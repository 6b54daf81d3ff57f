import FoundationEssentials
import HardwareKeys
import HardwareKeysEncoding
import HardwareKeysHome
import HardwareKeysService
import HardwareKeysSystem

extension Option {
    fileprivate static let tenant = Option(
        "tenant", "NAME", help: "Make everyone who can reach the socket one caller, for a container or DynamicUser=.")
}

extension Command {
    static let serviceCommands = [
        Command(
            "serve", "Let other users have keys of their own, without access to the TPM.",
            details:
                "Clients give --tpm service, or service:PATH. Each key is sealed to its caller by this home's vault, so back "
                + "that up. Each request is logged on standard error.",
            options: [.socket, .tenant], example: "hwkey serve --socket /run/hwkey/service", run: serveKeys)
    ]
}

private func serveKeys(_ call: Invocation) async throws {
    let home = call.home.authenticated(by: AuthenticationContext(pin: try call.pin()))
    let tenant = call[.tenant]
    let server = try home.keyServer(tenant: tenant, log: Console.log)
    let listener = try call.listen(for: tenant == nil ? .everyone : .whoeverReachesIt) {
        "The key service is listening on \($0)."
    }
    if let tenant, listener.isOpenToAllUsers {
        Console.warn(
            "every user of this machine can reach this socket, and use the keys of \(tenant.quoted). Put it in a closed folder."
        )
    }
    try await server.serve(on: listener)
}
