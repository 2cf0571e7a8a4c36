"""Which pages of the key and value cache hold what."""

from __future__ import annotations

import array
import collections
import hashlib
from collections.abc import Iterator
from dataclasses import dataclass, field

PAGE = 16


def pages_for(tokens: int) -> int:
    return -(-tokens // PAGE)


@dataclass
class Sequence:
    tokens: list[int]  # never any that is only a guess
    pages: list[int]
    stored: int  # how many of the tokens have their keys and values in the pages
    names: list[bytes] = field(default_factory=list)  # of the pages that others may share


def _names(tokens: list[int], first: int, end: int, before: bytes) -> Iterator[bytes]:
    """For each of these pages, a hash of all the tokens up to its end."""
    for page in range(first, end):
        own = array.array("i", tokens[page * PAGE : (page + 1) * PAGE])
        before = hashlib.sha256(before + own.tobytes()).digest()
        yield before


class Pages:
    """A full page can be shared by every sequence that begins alike, until its room is needed."""

    def __init__(self, count: int) -> None:
        self._users = [0] * count
        self._free = collections.OrderedDict.fromkeys(range(count))  # the next to be taken is first
        self._by_name: dict[bytes, int] = {}
        self._name_of: dict[int, bytes] = {}

    def reserve(self, tokens: list[int], length: int, reusable: int) -> Sequence | None:
        """Room for `length` tokens, of which the first `reusable` may be there already; or None."""
        sequence = Sequence(tokens, [], 0)
        for name in _names(tokens, 0, reusable // PAGE, b""):
            if name not in self._by_name:
                break
            sequence.pages.append(self._by_name[name])
            sequence.names.append(name)
        sequence.stored = len(sequence.pages) * PAGE
        fresh = pages_for(length) - len(sequence.pages)
        if fresh + sum(page in self._free for page in sequence.pages) > len(self._free):
            return None
        # Each is counted first, since the collector may release an abandoned stream's pages at any point.
        for page in sequence.pages:
            self._users[page] += 1
            self._free.pop(page, None)
        for _ in range(fresh):
            page, _ = self._free.popitem(last=False)
            if page in self._name_of:
                del self._by_name[self._name_of.pop(page)]
            sequence.pages.append(page)
            self._users[page] += 1
        return sequence

    def mark_stored(self, sequence: Sequence, stored: int) -> None:
        sequence.stored = stored
        before = sequence.names[-1] if sequence.names else b""
        for name in _names(sequence.tokens, len(sequence.names), stored // PAGE, before):
            page = sequence.pages[len(sequence.names)]
            if self._by_name.setdefault(name, page) == page:
                self._name_of[page] = name
            sequence.names.append(name)

    def release(self, sequence: Sequence) -> None:
        while sequence.pages:
            page = sequence.pages.pop()  # the end of a text is less use than its start
            self._users[page] -= 1
            if self._users[page] == 0:
                self._free[page] = None
                self._free.move_to_end(page, last=page in self._name_of)

    def forget(self) -> None:
        """Shares none of the present pages from now on."""
        self._by_name.clear()
        self._name_of.clear()
