"""What scripts/install-packages tells the users of other distributions."""

import os

import pytest
from harness import ROOT, run, write


@pytest.mark.parametrize(
    ("release", "command", "package"),
    [
        ("ID=fedora", "dnf install", "binutils-devel"),
        ('ID="rocky"\nID_LIKE="rhel centos fedora"', "dnf install", "binutils-devel"),
        ("ID=arch", "pacman -S", "libelf"),
        ("ID=manjaro\nID_LIKE=arch", "pacman -S", "libelf"),
        ("ID=alpine", "apk add", "binutils-dev"),
    ],
)
def test_names_the_distributions_own_packages(release, command, package):
    env = {**os.environ, "OS_RELEASE": os.path.abspath(write("os-release", release))}
    result = run("build", tool=str(ROOT / "scripts/install-packages"), env=env)
    assert (result.returncode, result.stdout) == (0, b"")
    advice = result.stderr.decode().splitlines()[-1].strip()
    assert advice.startswith(command)
    assert package in advice.split()
