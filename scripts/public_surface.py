#!/usr/bin/env python3
"""Counts the public symbols in a folder of symbol graphs, and fails if the manual lacks a method or a constant."""

import json
import re
import sys
from pathlib import Path

ROOT = Path(__file__).parent.parent
# Types and their fields are left to the API reference: a program gets to them through these.
CHECKED_KINDS = {"swift.method", "swift.type.method", "swift.type.property", "swift.func"}
REQUIRED_BY_SWIFT = {"allCases", "encode", "hash", "withUnsafeBytes"}


def main(graphs: Path) -> None:
    pages = [ROOT / "README.md", *ROOT.glob("docs/*/*.md"), *ROOT.glob("Examples/Sources/*/*.swift")]
    words = {word for page in pages for word in re.findall(r"\w+", page.read_text())} | REQUIRED_BY_SWIFT
    symbols = {
        symbol["identifier"]["precise"]: (symbol["kind"]["identifier"], symbol["pathComponents"])
        for graph in graphs.glob("*/*.json")
        for symbol in json.loads(graph.read_text())["symbols"]
        if symbol["kind"]["identifier"] != "swift.extension"
    }
    print(len(symbols), "public symbols")
    missing = {
        ".".join(path)
        for kind, path in symbols.values()
        if kind in CHECKED_KINDS and path[-1].partition("(")[0] not in words
    }
    if missing:
        sys.exit("No page names these. Document them, or make them `package`:\n" + "\n".join(sorted(missing)))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
