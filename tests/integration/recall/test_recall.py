"""Recall with the real model. Each kind of question needs one part of the ranking."""

from benchmarks.dataset import Dataset
from tests.support.processes import ROOT
from tests.support.real_embedder import RealEmbedder
from tests.support.stack import ids

# Recall@3. Measured, less one question of each kind that is not found in full.
FLOORS = {"meaning": 0.375, "exact": 1, "thread": 1, "time": 1, "language": 1}


def test_recall_holds_for_each_kind_of_question(new_stack, tmp_path):
    data, stack = Dataset.read(ROOT / "benchmarks/data/sample"), new_stack()
    with RealEmbedder(tmp_path, stack.port) as embedder:
        stack.start_memory().client.add_many(data.rows)
        embedder.ready()
        stack.wait_until_whole()
        answers = {
            mode: [ids(stack.client.search(q.query, mode=mode)) for q in data.questions]
            for mode in ("hybrid", "keyword")
        }
    recall = {
        kind: data.recall(answers["hybrid"], 3, lambda question, kind=kind: question.kind == kind)
        for kind in FLOORS
    }
    assert all(recall[kind] >= floor for kind, floor in FLOORS.items()), recall
    assert data.recall(answers["hybrid"], 3) > data.recall(answers["keyword"], 3) >= 0.6
