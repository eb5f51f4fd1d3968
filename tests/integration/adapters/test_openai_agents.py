"""The session, under the OpenAI Agents SDK's own runner."""

import asyncio

import pytest

from tests.support.chat_model import chat_model
from tests.support.stack import fails_with
from woodfrog import limits

# The SDK takes seconds to import, so only these tests do.
pytestmark = pytest.mark.slow

IMAGE = {"type": "input_image", "image_url": "data:image/png;base64,AAAA", "detail": "low"}
REASONING = {"type": "reasoning", "id": "r1", "summary": [], "encrypted_content": "xyzzy"}
ITEMS = [
    {"role": "user", "content": [{"type": "input_text", "text": " My cat \n"}, IMAGE]},
    REASONING,
    {"type": "function_call", "call_id": "c1", "name": "look", "arguments": '{"b":1, "a":2}'},
    {"type": "function_call_output", "call_id": "c1", "output": ""},
    {"role": "user", "content": "text"},
    {"role": "user", "content": "text"},
]


@pytest.fixture
def frog(shared_stack):
    return shared_stack.client


@pytest.fixture
def session(frog, namespace):
    from woodfrog.openai_agents import WoodfrogSession

    return lambda name="chat", **more: WoodfrogSession(frog, name, namespace=namespace, **more)


async def test_the_model_is_sent_what_the_sdks_own_session_would_send(session, frog, namespace):
    import agents
    import openai

    @agents.function_tool
    def weather(city: str) -> str:
        return f"Rain in {city}"

    call = {"name": "weather", "arguments": '{"city": "Porto"}'}
    calling = {"tool_calls": [{"id": "c1", "type": "function", "function": call}]}

    async def prompts_with(new_session):
        with chat_model(calling, "It rains", "Yes") as (url, prompts):
            async with openai.AsyncOpenAI(base_url=url, api_key="unused") as llm:
                model = agents.OpenAIChatCompletionsModel("any", llm)
                agent = agents.Agent("frog", model=model, tools=[weather])
                config = agents.RunConfig(tracing_disabled=True)
                for said in ("Weather in Porto?", "Sure?"):
                    await agents.Runner.run(agent, said, session=new_session(), run_config=config)
        return prompts

    theirs = agents.SQLiteSession("chat")
    prompts = await prompts_with(session)
    assert prompts == await prompts_with(lambda: theirs)
    assert " ".join(each["role"] for each in prompts[-1]) == "user assistant tool assistant user"
    assert isinstance(session(), agents.Session)
    assert "tool] Rain in Porto" in frog.context("rain in Porto", namespace=namespace).text


async def test_items_come_back_exactly_and_in_order(session):
    from agents import SessionSettings

    await session().add_items(ITEMS)
    await session().add_items([])
    await session("other").add_items(ITEMS[:1])
    assert await session().get_items() == ITEMS
    assert await session().get_items(0) == []
    assert await session(session_settings=SessionSettings(limit=3)).get_items() == ITEMS[-3:]
    assert [await session().pop_item() for _ in range(3)] == ITEMS[:2:-1]
    await session().clear_session()
    assert (await session().get_items(), await session().pop_item()) == ([], None)
    assert await session("other").get_items() == ITEMS[:1]


async def test_callers_that_pop_at_once_get_an_item_each(session):
    await session().add_items([{"role": "user", "content": str(n)} for n in range(6)])
    popped = await asyncio.gather(*(session().pop_item() for _ in range(6)))
    assert sorted(item["content"] for item in popped) == list("012345")


async def test_an_item_without_text_is_in_no_search_or_context(session, frog, namespace):
    await session().add_items([REASONING])
    assert not frog.search("no text", namespace=namespace).hits
    assert not frog.context("no text", thread="chat", namespace=namespace).memories


async def test_a_long_message_is_kept_and_follows_an_update(session, frog, namespace):
    long = {"role": "user", "content": "word " * limits.METADATA_BYTES}
    await session().add_items([long])
    assert await session().get_items() == [long]
    frog.update(next(frog.list(namespace=namespace)).id, text="Redacted", namespace=namespace)
    assert await session().get_items() == [{"role": "user", "content": "Redacted"}]


async def test_what_is_too_large_is_left_out_with_a_warning_or_refused_whole(session):
    words = {"type": "input_text", "text": "My cat"}
    image = IMAGE | {"image_url": "A" * limits.METADATA_BYTES}
    with pytest.warns(UserWarning, match="too large to keep"):
        await session().add_items([{"role": "user", "content": [words, image]}])
    for huge in (
        REASONING | {"encrypted_content": image["image_url"]},
        {"role": "user", "content": "x" * (limits.TEXT_BYTES + 1)},
    ):
        with fails_with("LIMIT_EXCEEDED"):
            await session().add_items([ITEMS[-1], huge])
    assert await session().get_items() == [{"role": "user", "content": [words]}]


async def test_recalled_context_is_not_kept_in_an_item(session, frog, namespace):
    frog.add("Ana keeps bees", namespace=namespace)
    context = frog.context("bees", namespace=namespace).text
    assert "Ana keeps bees" in context
    await session().add_items([{"role": "user", "content": f"{context}\nAnd wasps?"}])
    assert await session().get_items() == [{"role": "user", "content": "And wasps?"}]
