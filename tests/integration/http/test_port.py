"""When the HTTP port opens, and what happens if another program has it."""

import socket
import subprocess

import psutil
import pytest

from tests.integration.access.test_renewal import install
from tests.support.certificates import Authority
from tests.support.command_line import CommandLine
from tests.support.http import connect, ok
from tests.support.processes import free_port
from tests.support.trio import Trio
from woodfrog import Client

pytestmark = pytest.mark.slow


def test_up_warns_and_goes_on_if_its_default_port_is_taken(tmp_path):
    trio = Trio(tmp_path, fake={})
    with socket.create_server(("127.0.0.1", trio.port + 4)), trio:
        assert f"warning: port {trio.port + 4} is taken" in trio.output()
        assert "http://" not in trio.output()
        assert trio.cli.json("add", "kept")["outcome"] == "created"


def test_a_port_that_was_asked_for_and_is_taken_stops_the_service(tmp_path):
    port = free_port()
    with socket.create_server(("127.0.0.1", port + 4)):
        command = CommandLine(data=tmp_path, port=port, embedder="none")
        memory = command.spawn("serve", "memory", f"--http-port={port + 4}", stderr=subprocess.PIPE)
        try:
            said = memory.communicate(timeout=120)[1]
        finally:
            memory.terminate()
    assert (memory.returncode, "choose another --http-port" in said) == (9, True), said


@pytest.mark.parametrize("settings", [{}, {"http_port": 0}])
def test_memory_alone_serves_no_http_unless_told_to(new_stack, settings):
    stack = new_stack(**settings).start(embedder=False)
    sockets = psutil.Process(stack.memory.pid).net_connections()
    listening = {each.laddr.port for each in sockets if each.status == psutil.CONN_LISTEN}
    assert listening == {stack.port, stack.port + 10}


def test_a_renewed_certificate_is_served_with_no_restart(new_stack, tmp_path):
    (tmp_path / "next").mkdir()
    first, successor = Authority(tmp_path, "first"), Authority(tmp_path / "next", "next")
    served = first.issue("service")
    stack = new_stack(http_port="auto", **served)
    stack.client = Client(stack.target, tls_ca=first.file)
    stack.start(embedder=False)
    with connect(stack.port, tls_ca=first.file) as before:
        ok(before.get("/v1/count"))
    install(successor.issue("service"), served)
    with connect(stack.port, tls_ca=successor.file) as after:
        ok(after.get("/v1/count"))
        assert stack.memory.stop() == 0
