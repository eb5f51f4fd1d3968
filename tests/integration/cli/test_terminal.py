"""What a person sees and is asked, on a real terminal."""

import signal

from tests.support.command_line import Terminal


def test_forget_deletes_the_chosen_numbers_and_only_at_the_versions_shown(shared_stack, namespace):
    frog, forget = shared_stack.client, ("forget", "secret plan", "-n", namespace)
    frog.add("secret plan", id="first", namespace=namespace)
    frog.add("secret " + "\x1b[2J long " * 30, id="second", namespace=namespace)

    with Terminal(*forget, target=shared_stack.target) as terminal:
        terminal.expect("Delete which?")
        frog.update("first", namespace=namespace, importance=1.0)
        terminal.type("1 2")
        assert terminal.exit_code() == 4
        table = terminal.text.partition("Delete which?")[0]
    assert (r"\x1b[2J" in table, max(map(len, table.splitlines())) <= 80) == (True, True)
    assert frog.count(namespace=namespace) == 2

    with Terminal(*forget, target=shared_stack.target) as terminal:
        terminal.expect("Delete which?")
        terminal.type("3")
        terminal.expect("Use numbers from 1 to 2")
        terminal.type("2")
        assert terminal.exit_code() == 0
    assert [memory.id for memory in frog.list(namespace=namespace)] == ["first"]


def test_erase_asks_first(shared_stack, namespace):
    shared_stack.client.add("dear to me", id="m", namespace=namespace)
    with Terminal("erase", "m", "-n", namespace, target=shared_stack.target) as terminal:
        terminal.expect("dear to me")
        terminal.expect("for good?")
        terminal.type("")
        assert terminal.exit_code() == 130
    assert shared_stack.client.count(namespace=namespace) == 1


def test_import_shows_a_bar_and_spares_the_terminal_most_failures(
    shared_stack, namespace, tmp_path
):
    (file := tmp_path / "rows.jsonl").write_text("{}\n" * 50 + '{"text": "ok"}\n')
    with Terminal("import", file, "-n", namespace, target=shared_stack.target) as terminal:
        assert terminal.exit_code() == 10
    assert "rows.jsonl: 51 rows" in terminal.text
    assert "100%" in terminal.text
    assert terminal.text.count("it has no text") == 20
    assert "1 created, 0 updated, 0 unchanged, 50 failed" in terminal.text


def test_status_watch_follows_a_change_until_ctrl_c(shared_stack, namespace):
    with Terminal("status", "--watch", target=shared_stack.target) as terminal:
        terminal.expect("supervisor")
        shared_stack.client.add_many([{"text": "one"}, {"text": "two"}], namespace=namespace)
        terminal.expect(f" {shared_stack.client.status().memory_count:,} memories")
        terminal.process.send_signal(signal.SIGINT)
        assert terminal.exit_code() == 130
    assert "Traceback" not in terminal.text
