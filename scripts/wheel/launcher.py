#!python
"""The wheel's `dlpack`. The command itself lies in the package, where it finds its libraries."""

import os
import signal
import sys

# Searching the path serves `pip install --user` and `--target` too, and imports no NumPy.
for folder in sys.path:
    command = os.path.join(folder, "dlpk", "dlpack")
    if os.path.isfile(command):
        # Python ignores these, and the command would inherit that.
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)
        signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
        os.execv(command, sys.argv)
sys.exit(f"dlpack: {sys.executable} does not find the dlpk package; put its folder on PYTHONPATH")
