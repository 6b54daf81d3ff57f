extension Sequence where Element: Hashable {
    /// Without repeats, in the order in which each first appears.
    package var uniqued: [Element] {
        var seen = Set<Element>()
        return filter { seen.insert($0).inserted }
    }
}
