"""Writes mem0.json by running mem0: `make .tools/peers/ready`, then use that folder's Python."""

import json
import os
import tempfile
from pathlib import Path


def remembered(folder):
    os.environ.update(MEM0_TELEMETRY="False", MEM0_DIR=folder)
    from mem0 import Memory
    from mem0.embeddings.mock import MockEmbeddings

    # With infer=False no language model is called, and get_all() shows no vectors.
    unused = {"provider": "openai", "config": {"api_key": "never-called"}}
    qdrant = {"path": f"{folder}/qdrant", "embedding_model_dims": 10}
    m = Memory.from_config(
        {"vector_store": {"provider": "qdrant", "config": qdrant}}
        | {"embedder": unused, "llm": unused, "history_db_path": f"{folder}/history.db"}
    )
    m.embedding_model = MockEmbeddings()
    chat = [
        {"role": "user", "name": "Zoë", "content": "I moved to Lisbon"},
        {"role": "assistant", "content": "How is the café?"},
    ]
    m.add(chat, user_id="ana", run_id="chat-7", infer=False)
    details = {"topic": "food", "cups": 2, "places": ["PT", "NO"]}
    added = m.add("Likes coffee", user_id="ana", agent_id="chef", metadata=details, infer=False)
    m.update(added["results"][0]["id"], "Likes tea")
    m.add("Has a visa", user_id="ana", expiration_date="2099-01-05", infer=False)
    return m.get_all(filters={"user_id": "ana"}, top_k=1_000_000)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        saved = json.dumps(remembered(scratch), indent=1)
    Path(__file__).with_name("mem0.json").write_text(saved + "\n")
