"""Prints what pyproject.toml requires for `build` or for an extra, without building the package."""

import sys
import tomllib

from tools.toolchain import ROOT


def requirements(group: str) -> list[str]:
    settings = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))
    if group == "build":
        return settings["build-system"]["requires"]
    return settings["project"]["optional-dependencies"][group]


if __name__ == "__main__":
    print(*requirements(sys.argv[1]), sep="\n")
