"""The `nicolo` command of a wheel. It stands outside the package so as not to import NumPy."""

import os
import signal
import sys


def main() -> None:
    # Python ignores these, and the executable would inherit that.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
    executable = os.path.join(os.path.dirname(__file__), "nicolo", "bin", "nicolo")
    os.execv(executable, ["nicolo", *sys.argv[1:]])
