"""Random numbers as pure functions of a key. They fuse, and have the same bits on every device.

Use a key once, and derive new ones with `split` or `fold_in`. Leading axes make a batch of keys.
"""

from samebits import _core

__all__ = _core._define_submodule(__name__)  # the operations of samebits/random.h
