import Glibc
import HardwareKeysSystem
import Testing

struct SocketTests {
    @Test func onlyADeadServersSocketIsTakenOver() throws {
        let scratch = try Scratch()
        let path = scratch["socket"].filePath
        do {
            let busy = try File.listen(at: path)
            #expect(try File.listenUnlessTaken(at: path) == nil)
            // That attempt still waits to be accepted, and now fills the queue.
            try #require(Glibc.listen(busy.descriptor, 0) == 0)
            #expect(try File.listenUnlessTaken(at: path) == nil)
            withExtendedLifetime(busy) {}
        }
        #expect(try File.listenUnlessTaken(at: path) != nil)
    }
}
