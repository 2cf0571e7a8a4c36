"""Language models whose tokens and logits are the same in any batch and on every device.

`load` reads a model, `Model.generate` runs it, and a `Receipt` lets anyone check the result bit for bit.
"""

import importlib.util

_NEEDED = ("gguf", "huggingface_hub", "jinja2", "safetensors", "tokenizers")
if _missing := [name for name in _NEEDED if importlib.util.find_spec(name) is None]:
    raise ModuleNotFoundError(f'samebits.llm needs {", ".join(_missing)}: pip install "samebits[llm]"')

from samebits.llm._model import Model, Update, load  # noqa: E402
from samebits.llm._receipt import Completion, Difference, Receipt  # noqa: E402
from samebits.llm._sampling import Sampling  # noqa: E402

__all__ = ["Completion", "Difference", "Model", "Receipt", "Sampling", "Update", "load"]
