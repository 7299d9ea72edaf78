"""Reads all inputs once to learn their secrets; on a second core where that pays."""

from __future__ import annotations

import os
import pickle
import signal
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from tflog.redact.finder import find_secrets
from tflog.redact.identities import find_identities
from tflog.source import Text

_OVERLAP = 8192  # what marks a value as secret may stand in the block before it
_THREADS = "/proc/self/task"
_WORTH_A_PROCESS = 4 << 20


class Sighting(NamedTuple):
    """The first place where a value was seen to be secret."""

    kind: str
    name: str
    text_number: int
    line: int


class Lessons(NamedTuple):
    secrets: dict[bytes, Sighting]
    identities: dict[bytes, str]


def learn(texts: Sequence[Text], anonymize: bool) -> Lessons:
    lessons = Lessons({}, {})
    for text in texts:
        tail, places = b"", []
        for offset, fresh in text.blocks():
            block = tail + fresh
            new = [found for found in find_secrets(block) if block[found.start : found.end] not in lessons.secrets]
            for start, end, kind, name in sorted(new, key=lambda found: (found.start, not found.name)):
                if (value := block[start:end]) not in lessons.secrets:
                    lessons.secrets[value] = Sighting(kind, name, text.number, 0)
                    places.append((offset - len(tail) + start, value))
            if anonymize:
                lessons.identities.update(find_identities(fresh))
            tail = block[-_OVERLAP:].partition(b"\n")[2] if len(block) > _OVERLAP else block
        line, counted = 1, 0
        for offset, value in sorted(places):  # counting only up to the last new secret spares most of a large log
            line, counted = line + text.count_lines(counted, offset), offset
            lessons.secrets[value] = lessons.secrets[value]._replace(line=line)
    return lessons


def _can_fork() -> bool:
    """Only a process with one thread forks safely, and Linux alone shows native ones, such as NumPy's."""
    return sys.platform == "linux" and os.path.isdir(_THREADS) and len(os.listdir(_THREADS)) == 1


@contextmanager
def learning(texts: Sequence[Text], anonymize: bool) -> Iterator[Callable[[], Lessons]]:
    """Starts to learn while the caller analyses; the function that it yields waits for the result."""
    if sum(text.size for text in texts) < _WORTH_A_PROCESS or not _can_fork():
        yield lambda: learn(texts, anonymize)
        return
    receiving, sending = os.pipe()
    if not (helper := os.fork()):
        try:
            os.close(receiving)
            with open(sending, "wb") as pipe:
                pickle.dump(learn(texts, anonymize), pipe)
        finally:
            os._exit(0)
    os.close(sending)
    with open(receiving, "rb") as answer:

        def result() -> Lessons:
            try:
                lessons: Lessons = pickle.load(answer)
            except (EOFError, pickle.UnpicklingError):  # the helper died, and masking cannot be skipped
                return learn(texts, anonymize)
            return lessons

        try:
            yield result
        finally:
            os.kill(helper, signal.SIGKILL)
            os.waitpid(helper, 0)
