"""Lists what a program could have relied on in one build of the libraries and cannot in another.

usage: public_api.py OLD_GRAPHS NEW_GRAPHS

Each folder has a folder of public symbol graphs for each module. A symbol that became `package` is not in them.
"""

import json
import re
import sys
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

# Every program imports it, so a symbol may move there.
CORE = "HardwareKeys"


@dataclass
class Module:
    facts: set[str] = field(default_factory=set)
    # Of protocols, where a conforming type has to supply them.
    requirements: set[tuple[str, str]] = field(default_factory=set)


def declaration(symbol: dict[str, Any]) -> str:
    """Without the names that only the body sees."""
    fragments = symbol["declarationFragments"]
    text = "".join(fragment["spelling"] for fragment in fragments if fragment["kind"] != "internalParam")
    return re.sub(r"\s+", " ", text).replace(" :", ":")


def facts_about(symbol: dict[str, Any]) -> set[str]:
    path, text = ".".join(symbol["pathComponents"]), declaration(symbol)
    if not symbol["kind"]["identifier"].endswith("property"):
        return {f"{path}: {text}"}
    # Whether it is stored or computed makes no difference to its users, but a setter does.
    readable = re.sub(r"\blet\b", "var", re.sub(r" \{ get( set)? \}$", "", text))
    is_settable = not re.search(r"\blet\b", text) and ("{" not in text or text.endswith("set }"))
    return {f"{path}: {readable}"} | ({f"{path} can be set"} if is_settable else set())


def read(folder: Path) -> Module:
    module = Module()
    for file in folder.glob("*.symbols.json"):
        graph = json.loads(file.read_text())
        symbols = {
            symbol["identifier"]["precise"]: symbol
            for symbol in graph["symbols"]
            if symbol["kind"]["identifier"] != "swift.extension"
        }
        paths = {symbol["identifier"]["precise"]: ".".join(symbol["pathComponents"]) for symbol in graph["symbols"]}
        defaulted = {link["target"] for link in graph["relationships"] if link["kind"] == "defaultImplementationOf"}
        for symbol in symbols.values():
            module.facts |= facts_about(symbol)
        for link in graph["relationships"]:
            source, target = link["source"], link["target"]
            if link["kind"] == "conformsTo" and source in paths:
                module.facts.add(f"{paths[source]} conforms to {link.get('targetFallback') or paths.get(target)}")
            if link["kind"] == "requirementOf" and source not in defaulted:
                module.requirements.add((paths[target], declaration(symbols[source])))
    return module


def breaks(old_graphs: Path, new_graphs: Path) -> list[str]:
    found = []
    core = read(new_graphs / CORE)
    for folder in sorted(old_graphs.iterdir()):
        old, new = read(folder), read(new_graphs / folder.name)
        if not old.facts:
            found.append(f"{folder.name}: the release's symbols could not be read")
        found += [f"{folder.name} no longer has {fact}" for fact in sorted(old.facts - new.facts - core.facts)]
        for protocol, requirement in sorted(new.requirements - old.requirements):
            if any(fact.startswith(f"{protocol}: ") for fact in old.facts):
                found.append(f"{folder.name}: {protocol} now requires {requirement}")
    return found


if __name__ == "__main__":
    released, present = Path(sys.argv[1]), Path(sys.argv[2])
    problems = breaks(released, present)
    count = sum(len(read(folder).facts) for folder in released.iterdir())
    print("\n".join(problems) or f"All {count} facts about the released API still hold.")
    sys.exit(1 if problems else 0)
