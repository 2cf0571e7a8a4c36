"""Random numbers as pure functions of a key. They fuse, and have the same bits on every device.

Use a key once, and derive new ones with `split` or `fold_in`. Leading axes make a batch of keys.
"""

from samebits import _core

key = _core._random_key
split = _core._random_split
fold_in = _core._random_fold_in
bits = _core._random_bits
uniform = _core._random_uniform
normal = _core._random_normal
categorical = _core._random_categorical
