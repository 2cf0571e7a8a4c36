"""What a backend fused, and what it left to PyTorch."""

from collections import Counter
from dataclasses import dataclass, field


@dataclass
class Report:
    """Counts of the operations in compiled graphs. Views cost nothing either way, and are not counted."""

    graphs: int = 0
    regions: int = 0
    """The calls into samebits that the fused operations make up."""
    fused: Counter[str] = field(default_factory=Counter)
    inexact: Counter[str] = field(default_factory=Counter)
    """Those of the fused whose last bits may differ from eager's."""
    fallbacks: Counter[tuple[str, str]] = field(default_factory=Counter)
    """By operation and reason."""
    invariant_graphs: int = 0
    """The graphs that were compiled with the option `invariant`."""
    batch_dependent: Counter[tuple[str, str]] = field(default_factory=Counter)
    """What in those graphs can still give a row other bits in another batch, by operation and reason."""

    def add(self, other: "Report") -> None:
        """Add the counts of `other` to these."""
        self.graphs += other.graphs
        self.regions += other.regions
        self.fused += other.fused
        self.inexact += other.inexact
        self.fallbacks += other.fallbacks
        self.invariant_graphs += other.invariant_graphs
        self.batch_dependent += other.batch_dependent

    def __str__(self) -> str:
        sections = {"with eager's bits": self.fused - self.inexact, "with samebits' bits": self.inexact}
        for (name, reason), count in self.fallbacks.items():
            sections.setdefault(f"left to PyTorch, since {reason}", Counter())[name] = count
        for (name, reason), count in self.batch_dependent.items():
            sections.setdefault(f"can depend on the batch, since {reason}", Counter())[name] = count
        total = self.fused.total() + self.fallbacks.total()
        parts = f"graphs: {self.graphs}, regions: {self.regions}"
        lines = [f"fused {self.fused.total()} of {total} operations ({parts})"]
        for title, counts in sections.items():
            if counts:
                lines.append(f"  {title}: {', '.join(f'{n} x {name}' for name, n in counts.most_common())}")
        if self.invariant_graphs == self.graphs > 0 and not self.batch_dependent:
            lines.append("  nothing was found that can depend on the batch")
        return "\n".join(lines)
