import pytest

from woodfrog.errors import InvalidInputError
from woodfrog_memory.ledger.backends import postgresql


def parameters(url):
    engine = postgresql.create_engine(url, pool_size=1)
    return engine.dialect.create_connect_args(engine.url)[1]


@pytest.mark.parametrize(
    ("rest", "hosts", "ports"),
    [
        ("a:1,b:2/db", "a,b", "1,2"),
        ("a,b/db", "a,b", "5432,5432"),
        ("[::1]:1,b/db?sslmode=require", "::1,b", "1,5432"),
        ("/db?host=a,b&port=1,2", "a,b", "1,2"),
        ("/db?host=a:1&host=b:2", "a,b", "1,2"),
    ],
)
def test_several_hosts_are_tried_in_order_for_one_that_takes_writes(rest, hosts, ports):
    found = parameters(f"postgresql://me:p,w%40/d@{rest}")
    assert (found["host"], found["port"], found["password"]) == (hosts, ports, "p,w@/d")
    assert (found["dbname"], found["target_session_attrs"]) == ("db", "read-write")


def test_the_url_has_the_last_word_and_a_single_host_may_be_a_standby():
    chosen = parameters("postgresql://a,b/db?target_session_attrs=primary")
    assert chosen["target_session_attrs"] == "primary"
    assert "target_session_attrs" not in parameters("postgresql://me:p,w@a/db")


@pytest.mark.parametrize(
    "rest",
    ["@a:1,b:x/db", "@a,,b/db", "@secret@a/db", "@secret@a:1,b:2/db", "@/db?host=a,b&port=1"],
)
def test_a_malformed_url_is_refused_without_being_quoted(rest):
    with pytest.raises(InvalidInputError) as caught:
        parameters(f"postgresql://me:secret{rest}")
    assert "secret" not in str(caught.value)
