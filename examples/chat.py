"""A chat that remembers, against any OpenAI-compatible server. Start Woodfrog, and then:

    pip install openai
    export OPENAI_BASE_URL=http://127.0.0.1:11434/v1 OPENAI_API_KEY=unused    # such as Ollama
    python examples/chat.py MODEL --user ana

Tell it something, end it with Ctrl-D, start it again, and ask.
"""

import argparse
import sys
import uuid

from openai import OpenAI

from woodfrog import Client

INSTRUCTIONS = "You are a helpful assistant. This is what you remember of your chats with the user:"


def reply(frog: Client, llm: OpenAI, model: str, user: str, thread: str, said: str) -> str:
    # `thread` brings the latest turns, so the prompt stays this small however long the chat gets.
    context = frog.context(said, budget=1500, thread=thread, namespace=user)
    question = {"role": "user", "content": said}
    completion = llm.chat.completions.create(
        model=model,
        messages=[{"role": "system", "content": f"{INSTRUCTIONS}\n{context.text}"}, question],
    )
    answer = completion.choices[0].message
    # These two are known to be new, even if the same words were said a moment ago.
    frog.add_messages([question, answer], thread=thread, namespace=user, append=True)
    return answer.content or answer.refusal or ""


def main() -> None:
    parser = argparse.ArgumentParser(description="A chat that remembers.")
    parser.add_argument("model")
    parser.add_argument("--user", default="me", help="whose memories to use")
    parser.add_argument("--thread", default=uuid.uuid4().hex, help="a conversation to continue")
    given = parser.parse_args()
    with Client() as frog, OpenAI() as llm:
        print("> ", end="", flush=True)
        for line in sys.stdin:
            if said := line.strip():
                print(reply(frog, llm, given.model, given.user, given.thread, said))
            print("> ", end="", flush=True)


if __name__ == "__main__":
    main()
