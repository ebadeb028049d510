"""Print the requirements of Dunnock and of the extras named, each pinned to its lower bound."""

import sys
import tomllib
from pathlib import Path

project = tomllib.loads(Path("pyproject.toml").read_text(encoding="utf-8"))["project"]
extras = [requirement for extra in sys.argv[1:] for requirement in project["optional-dependencies"][extra]]
for requirement in project["dependencies"] + extras:
    if ">=" in requirement:
        print(requirement.replace(">=", "==", 1))
    elif "<" not in requirement and not requirement.startswith("dunnock["):
        sys.exit(f"{requirement} has no lower bound")
