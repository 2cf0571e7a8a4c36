"""A prompt on its way to a completion."""

from __future__ import annotations

from dataclasses import dataclass, field

from samebits.llm._runner import Choice
from samebits.llm._sampling import Sampling


@dataclass
class Request:
    index: int
    tokens: list[int]  # the prompt, and what has been generated
    sampling: Sampling
    hashes: list[int] = field(default_factory=list)  # one for each generated token
    reused: int = 0
    accepted: int = 0

    @property
    def left(self) -> int:
        return self.sampling.max_tokens - len(self.hashes)

    @property
    def length(self) -> int:
        """What the tokens may reach."""
        return len(self.tokens) + self.left

    @property
    def is_finished(self) -> bool:
        return self.left == 0 or (bool(self.hashes) and self.tokens[-1] in self.sampling.stop_tokens)

    def extend(self, choices: list[Choice]) -> None:
        for token, row_hash in choices:
            if not self.is_finished:
                self.tokens.append(token)
                self.hashes.append(row_hash)
