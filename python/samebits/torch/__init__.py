"""A torch.compile backend for inference: `torch.compile(model, backend="samebits")`."""

from samebits.torch._backend import Backend as Backend
from samebits.torch._backend import GradientWarning as GradientWarning
from samebits.torch._backend import backend as backend
from samebits.torch._report import Report as Report
