"""Starts the twite command, which lies in the package beside its plug-ins.

This is outside the package so that the command need not wait for NumPy to be imported.
"""

import os
import signal
import sys
from typing import NoReturn


def main() -> NoReturn:
    folder = os.path.join(os.path.dirname(__file__), "twite")
    if not os.path.exists(os.path.join(folder, "twite")):
        with open(os.path.join(folder, "command-needs.txt")) as packages:
            sys.exit(
                "twite: only the Python package was built, as the command's libraries were not "
                f"there. On Debian:\n    sudo apt-get install {packages.read()}\n"
                "Then install Twite again, with pip's --force-reinstall --no-cache-dir."
            )
    for ignored_by_python in signal.SIGPIPE, signal.SIGXFSZ:
        signal.signal(ignored_by_python, signal.SIG_DFL)
    os.execv(os.path.join(folder, "twite"), sys.argv)
