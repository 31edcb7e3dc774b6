"""Puts the zarrfs program and its licence notices into the wheel, and tags the wheel for its platform.

The program is $ZARRFS_BINARY, or else is built for $GOOS and $GOARCH. The version is $VERSION.
"""

import os
import re
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

VERSION = os.environ.get("VERSION", "0.0.0")

# A static program runs with any C library.
PLATFORMS = {
    ("linux", "amd64"): "manylinux_2_17_x86_64.musllinux_1_1_x86_64",
    ("linux", "arm64"): "manylinux_2_17_aarch64.musllinux_1_1_aarch64",
    ("darwin", "amd64"): "macosx_12_0_x86_64",
    ("darwin", "arm64"): "macosx_12_0_arm64",
}


def platform_of(program: str) -> str:
    report = subprocess.check_output(["go", "version", "-m", program], text=True)
    settings = dict(re.findall(r"build\s+(\w+)=(\S+)", report))
    if settings["CGO_ENABLED"] != "0":
        raise ValueError(f"{program} is not static; build it with CGO_ENABLED=0")
    return PLATFORMS[settings["GOOS"], settings["GOARCH"]]


class EmbedProgram(BuildHookInterface):  # type: ignore[type-arg]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        self.scratch = tempfile.TemporaryDirectory()
        program = os.environ.get("ZARRFS_BINARY") or self.compile()
        build_data["force_include"][os.path.abspath(program)] = "zarrfs/bin/zarrfs"
        build_data["force_include"][self.collect_notices()] = "zarrfs/bin/NOTICES.txt"
        build_data.update(pure_python=False, tag=f"py3-none-{platform_of(program)}")

    def compile(self) -> str:
        program = os.path.join(self.scratch.name, "zarrfs")
        subprocess.check_call(
            ["go", "build", "-trimpath", f"-ldflags=-s -w -X main.version={VERSION}", "-o", program, "./cmd/zarrfs"],
            cwd=Path(self.root).parent,
            env={**os.environ, "CGO_ENABLED": "0"},
        )
        return program

    def collect_notices(self) -> str:
        notices = Path(self.scratch.name, "NOTICES.txt")
        notices.write_bytes(subprocess.check_output([Path(self.root).parent / "scripts" / "notices"]))
        return str(notices)

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self.scratch.cleanup()
