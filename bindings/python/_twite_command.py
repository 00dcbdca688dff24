"""Starts the twite command, which lies in the package beside its plug-ins.

This is outside the package so that the command need not wait for NumPy to be imported.
"""

import os
import signal
import sys
from typing import NoReturn


def main() -> NoReturn:
    for ignored_by_python in signal.SIGPIPE, signal.SIGXFSZ:
        signal.signal(ignored_by_python, signal.SIG_DFL)
    os.execv(os.path.join(os.path.dirname(__file__), "twite", "twite"), sys.argv)
