"""Finds the system's GNU addr2line, whose usual name this program may have taken."""

import os
import subprocess
import sysconfig
from pathlib import Path


def version_of(program: Path) -> str | None:
    """Returns None unless the program says that it is GNU's."""
    try:
        result = subprocess.run([program, "--version"], capture_output=True, check=False)
    except OSError:
        return None
    title = result.stdout.decode(errors="replace").partition("\n")[0]
    return title.split()[-1] if title.startswith("GNU addr2line (") else None


def find() -> Path | None:
    # Debian also installs it under the host's triple.
    triple = sysconfig.get_config_var("MULTIARCH")
    names = ["addr2line", f"{triple}-addr2line"] if triple else ["addr2line"]
    folders = ["/usr/bin", *os.get_exec_path()]
    candidates = (Path(folder, name).absolute() for folder in folders for name in names)
    return next((program for program in candidates if version_of(program)), None)
