import torch
from support import assert_same_bits
from torch.utils._pytree import tree_leaves

import samebits as sb
from samebits.torch import Backend


def randn(*shape, dtype=torch.float32, device="cpu", seed=0):
    return (2 * torch.randn(shape, generator=torch.Generator().manual_seed(seed))).to(device, dtype)


def compiled(function, **options):
    """The function under a backend of its own, and that backend's report."""
    torch.compiler.reset()
    backend = Backend()
    return torch.compile(function, backend=backend, **options), backend.report


def assert_identical(ours, theirs):
    for a, b in zip(tree_leaves(ours), tree_leaves(theirs), strict=True):
        assert (a.dtype, a.device, a.shape, a.storage_offset()) == (
            b.dtype,
            b.device,
            b.shape,
            b.storage_offset(),
        )
        assert all(size == 1 or s == t for size, s, t in zip(a.shape, a.stride(), b.stride(), strict=True))
        a, b = (torch.view_as_real(x) if x.is_complex() else x for x in (a, b))
        assert_same_bits(sb.asarray(a.cpu()), sb.asarray(b.cpu()))


def agree(function, *arguments, **options):
    """Checks the results, and the arguments afterwards, against eager's. Returns the report."""
    ours, report = compiled(function, **options)
    copies = [x.clone() for x in arguments]
    assert_identical((ours(*arguments), arguments), (function(*copies), copies))
    return report
