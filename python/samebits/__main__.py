"""The `samebits` command."""

import signal
import sys

from samebits import _core


def main() -> int:
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Python's handler would wait for the command to end
    return _core._run_command(sys.argv[1:])


if __name__ == "__main__":
    sys.exit(main())
