"""Finds the formula and the casts with which an elementwise node gives the bits of eager PyTorch.

Those depend on the device, the dtype and the version of PyTorch. On the CPU, `bf16 * 0.1` keeps its scalar in
float32 and `bf16 + 0.1` rounds it; on CUDA, `x / 3` multiplies by a reciprocal. So no rule is assumed:
PyTorch runs the node on samples, and the first candidate that agrees in every bit is used.
"""

import functools
import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any

import numpy as np
import torch
from torch.utils._python_dispatch import _disable_current_modes

import samebits as sb
from samebits.torch._arithmetic import ARITHMETIC, Arithmetic, Formula, cast_to
from samebits.torch._nodes import DTYPES, convert, opmath
from samebits.torch._samples import Operand, trials


class Reading(Enum):
    """How an operand reaches a formula."""

    AS_IT_IS = auto()
    ROUNDED = auto()
    """To the common type, in which each step is then rounded."""
    WIDENED = auto()
    """Rounded to the common type, and then computed on in float32."""
    UNROUNDED = auto()
    """Straight to float32."""

    def read(self, x: Any, common: sb.DType) -> Any:
        if self is Reading.AS_IT_IS:
            return x
        x = x if self is Reading.UNROUNDED else convert(x, common)
        return x if self is Reading.ROUNDED else convert(x, opmath(common))


@dataclass(frozen=True)
class Candidate:
    formula: Formula
    readings: dict[str, Reading | None]
    """For each operand by name; None for one that is absent."""
    common: sb.DType
    result: sb.DType

    def __call__(self, arguments: dict[str, Any]) -> sb.Array:
        operands = [way and way.read(arguments[name], self.common) for name, way in self.readings.items()]
        return self.formula(*operands).astype(self.result)


@dataclass(frozen=True)
class Question:
    """All that the bits of a node can depend on."""

    target: Any
    operands: tuple[tuple[str, Operand], ...]
    literals: tuple[tuple[str, Any], ...]
    spelling: str
    """Of the literals, since 0.0, -0.0 and 0 are equal as keys."""
    device: torch.device
    result: sb.DType


@functools.lru_cache(maxsize=4096)
def calibrate(question: Question) -> Candidate | None:
    name = question.target.overloadpacket.__name__
    arithmetic = cast_to(question.result) if name == "_to_copy" else ARITHMETIC[name]
    with _disable_current_modes():  # tracing would make the samples fake
        try:
            evidence = [_ask_pytorch(question, samples) for samples in _trials(question)]
        except (RuntimeError, TypeError):
            return None  # such as a division by zero, which PyTorch must be left to raise
        for candidate in _candidates(question, arithmetic):
            if all(_agrees(candidate, arguments, answers) for arguments, answers in evidence):
                return candidate
    return None


def _trials(question: Question) -> Iterator[dict[str, Any]]:
    # A float beyond the range of int32 has no defined integer.
    is_bounded = sb.isdtype(question.result, "integral")
    for samples in trials(dict(question.operands), is_bounded):
        yield dict(question.literals) | samples


def _on_reference(x: Any, device: torch.device) -> Any:
    """The reference interpreter needs no compiling. A CPU tensor beside those of a GPU counts as a number."""
    if not isinstance(x, torch.Tensor):
        return x
    return sb.asarray(x.cpu(), device="reference") if x.device == device else x.item()


def _ask_pytorch(question: Question, arguments: dict[str, Any]) -> tuple[dict[str, Any], list[Any]]:
    """The arguments as samebits takes them, and the results of PyTorch's vector and strided loops."""

    def spread(x: Any) -> Any:
        if not isinstance(x, torch.Tensor) or x.numel() == 1:
            return x
        return torch.empty(len(x), 2, dtype=x.dtype, device=x.device)[:, 0].copy_(x)

    answers = []
    for layout in (arguments, {name: spread(x) for name, x in arguments.items()}):
        parameters = question.target._schema.arguments
        positional = [layout[p.name] for p in parameters if not p.kwarg_only]
        answer = question.target(*positional, **{p.name: layout[p.name] for p in parameters if p.kwarg_only})
        answers.append(np.asarray(sb.asarray(answer.cpu())))
    return {name: _on_reference(x, question.device) for name, x in arguments.items()}, answers


def _agrees(candidate: Candidate, arguments: dict[str, Any], answers: list[Any]) -> bool:
    try:
        ours = np.asarray(candidate(arguments))
    except sb.Error:
        return False  # the formula does not take these dtypes
    bits = f"u{ours.itemsize}"
    with np.errstate(invalid="ignore"):
        return all(
            ((ours.view(bits) == theirs.view(bits)) | ((ours != ours) & (theirs != theirs))).all()
            for theirs in answers
        )


def _common_type(question: Question, arithmetic: Arithmetic) -> sb.DType:
    if question.result != sb.bool or not arithmetic.promotes or arithmetic.operands != ("self", "other"):
        return question.result
    samples = next(_trials(question))
    return DTYPES[torch.result_type(samples["self"], samples["other"])]


def _candidates(question: Question, arithmetic: Arithmetic) -> Iterator[Candidate]:
    """The cheapest first."""
    operands, literals = dict(question.operands), dict(question.literals)
    common = _common_type(question, arithmetic)

    def choices(name: str, usual: Reading) -> list[Reading | None]:
        operand = operands.get(name)
        if operand is None and (literals[name] is None or (name == "alpha" and literals[name] == 1)):
            return [None]
        if not arithmetic.promotes or name in ("condition", "mask"):
            return [Reading.AS_IT_IS]
        is_number = operand is None or operand.device != question.device
        ways: list[Reading | None] = [usual]
        if usual is Reading.WIDENED and (operand is None or operand.is_single):
            ways.append(Reading.UNROUNDED)
        return [*ways, Reading.AS_IT_IS] if is_number and name == "other" else ways

    formulas = arithmetic.formulas
    if question.device.type == "cuda" and arithmetic is ARITHMETIC["div"]:
        # In 16 bits the two agree for most divisors, so samples of a varying one may not tell them apart.
        divisor = operands.get("other")
        if divisor is not None and divisor.device != question.device and opmath(common) != common:
            yield Candidate(
                formulas[1], {"self": Reading.WIDENED, "other": Reading.AS_IT_IS}, common, question.result
            )

    usuals = [Reading.ROUNDED] if opmath(common) == common else [Reading.ROUNDED, Reading.WIDENED]
    for formula, usual in itertools.product(formulas, usuals):
        for readings in itertools.product(*(choices(name, usual) for name in arithmetic.operands)):
            yield Candidate(
                formula, dict(zip(arithmetic.operands, readings, strict=True)), common, question.result
            )
