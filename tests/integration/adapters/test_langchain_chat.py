"""The chat message history and the retriever, inside LangChain's own chains."""

import subprocess
import sys

import pytest
from langchain_core.messages import AIMessage, HumanMessage, SystemMessage, ToolMessage
from langchain_core.prompts import ChatPromptTemplate
from langchain_core.runnables.history import RunnableWithMessageHistory
from pydantic import ValidationError

from woodfrog import DegradedWarning, UnavailableError
from woodfrog.langchain import WoodfrogChatMessageHistory, WoodfrogRetriever

pytestmark = pytest.mark.filterwarnings("ignore::langchain_core._api.LangChainDeprecationWarning")

MESSAGES = [
    SystemMessage("Be brief"),
    HumanMessage(
        [{"type": "text", "text": "Rain?"}, {"type": "image", "url": "a.png"}], name="Ana"
    ),
    AIMessage("", id="m1", tool_calls=[{"id": "c1", "name": "weather", "args": {"day": 1}}]),
    ToolMessage("Rain in Porto", tool_call_id="c1", artifact={"mm": 3}),
    AIMessage("Yes", response_metadata={"model": "any"}),
]


@pytest.fixture
def frog(shared_stack):
    return shared_stack.client


@pytest.fixture
def history(frog, namespace):
    return lambda name, **more: WoodfrogChatMessageHistory(frog, name, namespace=namespace, **more)


async def test_a_chain_is_given_its_own_threads_messages(history):
    prompt = ChatPromptTemplate([("placeholder", "{earlier}"), ("user", "{said}")])
    chain = RunnableWithMessageHistory(
        prompt | (lambda asked: AIMessage("/".join(each.text for each in asked.messages))),
        lambda session_id: history(session_id),
        input_messages_key="said",
        history_messages_key="earlier",
    )
    one, other = ({"configurable": {"session_id": name}} for name in "ab")
    assert chain.invoke({"said": "ok"}, one).text == chain.invoke({"said": "ok"}, other).text
    assert (await chain.ainvoke({"said": "ok"}, one)).text == "ok/ok/ok"
    history("a").clear()
    assert (history("a").messages, len(history("b").messages)) == ([], 2)


def test_messages_come_back_exactly_and_a_limit_strands_no_tool_result(history, frog, namespace):
    history("t").add_messages(MESSAGES)
    assert history("t").messages == MESSAGES
    assert history("t", limit=3).messages == MESSAGES[2:]
    assert history("t", limit=2).messages == MESSAGES[4:]
    stored = [(each.role, each.author, each.text) for each in frog.list(namespace=namespace)]
    assert stored[1] == ("user", "Ana", "Rain?")


def test_it_reads_a_thread_that_add_messages_stored_and_no_other_memory(history, frog, namespace):
    frog.add_messages(MESSAGES, thread="t", namespace=namespace)
    frog.add("A note", thread="t", namespace=namespace)
    assert [(each.type, each.text) for each in history("t", limit=4).messages] == [
        ("human", "Rain?"),
        ("ai", '[calls weather with {"day": 1}]'),
        ("ai", "[a tool returned Rain in Porto]"),
        ("ai", "Yes"),
    ]


async def test_the_retriever_gives_passages_and_who_said_them(history, frog, namespace):
    filler = "Nothing much happened that day. " * 100
    history("t").add_messages([HumanMessage(f"{filler}The boiler code is 4471. {filler}")])
    retriever = WoodfrogRetriever(client=frog, namespace=namespace, budget=200)
    (found,) = retriever.invoke("boiler code")
    assert "4471" in found.page_content
    assert len(found.page_content) < 800
    assert (found.metadata["role"], found.metadata["thread"]) == ("user", "t")
    assert await retriever.ainvoke("boiler code") == [found]
    assert await retriever.ainvoke("boiler code", filter={"role": "tool"}) == []
    with pytest.raises(ValidationError):
        WoodfrogRetriever(client=frog, name_space=namespace)


@pytest.mark.slow
def test_a_degraded_retriever_is_never_quietly_empty(new_stack):
    frog = new_stack().start(embedder=False).client
    frog.add("Ana keeps bees")
    retriever = WoodfrogRetriever(client=frog)
    with pytest.warns(DegradedWarning):
        assert retriever.invoke("bees")[0].page_content == "Ana keeps bees"
    with pytest.warns(DegradedWarning):
        assert retriever.invoke("honey", on_degraded="allow_empty") == []
    with pytest.warns(DegradedWarning), pytest.raises(UnavailableError):
        retriever.invoke("honey")
    with pytest.raises(UnavailableError):
        retriever.invoke("bees", on_degraded="fail")


@pytest.mark.slow
def test_importing_it_warns_of_nothing():
    code = "import woodfrog.langchain"
    assert subprocess.run([sys.executable, "-Wd", "-c", code], capture_output=True).stderr == b""
