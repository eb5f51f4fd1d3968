"""A folder with memories.jsonl, in the import format, and questions.jsonl."""

import json
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import fmean
from typing import Any

#: The ends of the names of the conversations that the ranking is tuned on.
TUNING = ("conv-26", "conv-30", "conv-41", "beam/1", "beam/3", "beam/5", "beam/7", "beam/9")

_SPEAKER = re.compile(r"([^:\n]{1,40}): ")


@dataclass(frozen=True)
class Question:
    namespace: str
    query: str
    relevant: list[str]
    kind: str = ""

    def recall(self, found: Sequence[str], k: int) -> float:
        return len(set(self.relevant) & set(found[:k])) / len(set(self.relevant))


@dataclass(frozen=True)
class Dataset:
    name: str
    #: By namespace.
    memories: dict[str, list[dict[str, Any]]]
    questions: list[Question]

    @classmethod
    def read(cls, folder: Path, only: Sequence[str] = ()) -> "Dataset":
        """`only` keeps the namespaces that end so."""

        def rows(name: str) -> list[dict[str, Any]]:
            with (folder / name).open(encoding="utf-8-sig") as file:
                found = [{"namespace": "default"} | json.loads(r) for r in file if r.strip()]
            return [row for row in found if row["namespace"].endswith(tuple(only) or "")]

        memories = defaultdict(list)
        for row in rows("memories.jsonl"):
            memories[row["namespace"]].append(row)
        questions = [
            Question(row["namespace"], row["query"], row["relevant"], str(row.get("kind", "")))
            for row in rows("questions.jsonl")
        ]
        return cls(folder.resolve().name, dict(memories), questions)

    def with_speakers(self) -> "Dataset":
        """With `author` if all of a chat begins "Name: ", and `role` from `metadata.role`."""
        memories = {}
        for namespace, rows in self.memories.items():
            speakers = [_SPEAKER.match(row["text"]) for row in rows]
            if all(speakers):
                rows = [{"author": s[1]} | row for s, row in zip(speakers, rows, strict=True)]
            roles = [row.get("metadata", {}).get("role") for row in rows]
            memories[namespace] = [
                {"role": role} | row if role else row for role, row in zip(roles, rows, strict=True)
            ]
        return replace(self, memories=memories)

    def under(self, parent: str) -> "Dataset":
        """A copy in other namespaces."""
        memories = {
            f"{parent}/{name}": [row | {"namespace": f"{parent}/{name}"} for row in rows]
            for name, rows in self.memories.items()
        }
        questions = [replace(q, namespace=f"{parent}/{q.namespace}") for q in self.questions]
        return Dataset(self.name, memories, questions)

    @property
    def rows(self) -> list[dict[str, Any]]:
        return [row for rows in self.memories.values() for row in rows]

    def recall(
        self,
        answers: Iterable[Sequence[str]],
        k: int,
        where: Callable[[Question], bool] = lambda question: True,
    ) -> float:
        pairs = zip(self.questions, answers, strict=True)
        return fmean(question.recall(found, k) for question, found in pairs if where(question))
