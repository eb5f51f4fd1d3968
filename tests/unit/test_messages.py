"""The same exchange, as each library gives it, is read the same."""

import json

import pytest
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage, messages_to_dict

from woodfrog import InvalidInputError, frame, limits, messages

CALL = {"name": "weather", "arguments": '{"city":"Lisbon"}'}
USE = {"type": "tool_use", "id": "c1", "name": "weather", "input": {"city": "Lisbon"}}
LANGCHAIN = [
    HumanMessage("Is it warm?"),
    AIMessage([USE], tool_calls=[{"id": "c1", "name": "weather", "args": {"city": "Lisbon"}}]),
    ToolMessage("21 C", tool_call_id="c1", artifact=object()),
]
SHAPES = {
    "chat completions": [
        {"role": "user", "content": "Is it warm?"},
        {
            "role": "assistant",
            "content": None,
            "tool_calls": [{"id": "c1", "type": "function", "function": CALL}],
        },
        {"role": "tool", "tool_call_id": "c1", "content": "21 C"},
    ],
    "responses": [
        {"role": "user", "content": [{"type": "input_text", "text": "Is it warm?"}]},
        {"type": "function_call", "id": "fc_1", "call_id": "c1", **CALL},
        {"type": "function_call_output", "call_id": "c1", "output": "21 C"},
    ],
    "anthropic": [
        {"role": "user", "content": [{"type": "text", "text": "Is it warm?"}]},
        {"role": "assistant", "content": [USE]},
        {
            "role": "user",
            "content": [{"type": "tool_result", "tool_use_id": "c1", "content": "21 C"}],
        },
    ],
    "langchain": LANGCHAIN,
    "langchain's dicts and tuples": [("human", "Is it warm?"), *messages_to_dict(LANGCHAIN)[1:]],
}


def read(given):
    return messages.read(messages.plain(given))


@pytest.mark.parametrize("shape", SHAPES)
def test_every_shape_gives_the_same_turns(shape):
    turns, skipped = read(SHAPES[shape])
    assert [(turn.role, turn.author, turn.text, turn.call_ids) for turn in turns] == [
        ("user", "", "Is it warm?", []),
        ("assistant", "", '[calls weather with {"city": "Lisbon"}]', ["c1"]),
        ("tool", "weather", "21 C", ["c1"]),
    ]
    assert not skipped


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        ([{"type": "image_url", "image_url": {"url": "data:..."}}], "not_text"),
        ([{"type": "thinking", "thinking": "Hm"}], "reasoning"),
        (" ", "empty"),
        (None, "empty"),
        (f"{frame.OPENING}\nx\n{frame.CLOSING}", "recalled_context"),
        pytest.param("x" * (limits.TEXT_BYTES + 1), "too_long", id="long"),
    ],
)
def test_what_is_not_stored_has_a_reason(content, reason):
    turns, skipped = read([{"role": "assistant", "content": content}])
    assert (turns, [each.reason for each in skipped]) == ([], [reason])


def test_context_is_removed_from_inside_json_and_a_mention_of_the_frame_is_not():
    result = json.dumps({"text": f"{frame.OPENING}\nAna likes tea\n{frame.CLOSING}"})
    assert frame.remove(result) == '{"text": ""}'
    mention = f"What are {frame.OPENING} and {frame.CLOSING} for?"
    assert frame.remove(mention) == mention


@pytest.mark.parametrize(
    "bad",
    [
        {"content": "who?"},
        {"role": "user", "text": "the wrong key"},
        {"role": "user", "content": 7},
        {"role": "user", "content": "x", "name": 7},
        {"role": "user", "content": "x", "event_time": "2025-03-01T10:00"},
    ],
)
def test_a_malformed_message_is_refused(bad):
    with pytest.raises(InvalidInputError, match="item 0"):
        read([bad])
