"""The `samebits` command."""

import os
import signal
import sys

from samebits import _core, _llm_command


def main() -> int:
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Python's handler would wait for the command to end
    if sys.argv[1:] and sys.argv[1] in _llm_command.COMMANDS:
        return _llm_command.run(sys.argv[1:])
    return _core._run_command([os.fsencode(argument) for argument in sys.argv[1:]])


if __name__ == "__main__":
    sys.exit(main())
