"""Prints the lower bounds of pyproject.toml as pins."""

import tomllib
from pathlib import Path

project = tomllib.loads((Path(__file__).parent.parent / "pyproject.toml").read_text())["project"]
for requirement in [*project["dependencies"], *project["optional-dependencies"]["test"]]:
    if ">=" in requirement:
        print(requirement.replace(">=", "=="))
