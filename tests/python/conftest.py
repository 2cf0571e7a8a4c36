import os
import tempfile

import pytest
from hypothesis import HealthCheck, settings
from support import require_device

import samebits as sb

# Never the user's own cache. Child processes inherit it.
_cache = tempfile.TemporaryDirectory()
os.environ["SAMEBITS_CACHE_DIR"] = _cache.name
os.environ.setdefault("XDG_RUNTIME_DIR", _cache.name)  # without one, Mesa complains on stderr
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")

settings.register_profile(
    "quick",
    max_examples=25,
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.register_profile("long", settings.get_profile("quick"), max_examples=2000, derandomize=False)
settings.load_profile("quick")


def _devices():
    wanted = os.environ.get("SAMEBITS_TEST_DEVICES")
    if wanted is not None:
        return [name for name in wanted.split(",") if "-on-" not in name]  # those drivers exist in C++ only
    return [device.name for device in sb.devices()] + list(sb.missing_devices())


@pytest.fixture(scope="session", params=_devices())
def device(request):
    """Every device of this machine, or those in SAMEBITS_TEST_DEVICES."""
    if "SAMEBITS_TEST_DEVICES" not in os.environ:  # one that was asked for must open
        require_device(request.param)
    return sb.Device(request.param)


@pytest.fixture(params=["cpu", "cuda"])
def place(request):
    """The devices of PyTorch on which the torch.compile backend runs."""
    require_device(request.param)
    return request.param
