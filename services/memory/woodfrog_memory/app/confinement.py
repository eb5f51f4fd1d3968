"""The one place that decides which namespace a call may touch."""

from woodfrog import namespaces
from woodfrog.errors import Reason
from woodfrog.serving.server import Call
from woodfrog.tokens import Role


def namespace(call: Call, asked: str) -> str:
    """The namespace that the caller named, if they may use it. Those below it follow."""
    name = namespaces.check(asked or namespaces.DEFAULT)
    grant = call.grant
    if not namespaces.within(name, grant.prefix):
        raise Reason.PERMISSION_DENIED.error(
            f"this token is confined to {grant.prefix!r} and the namespaces below it"
        )
    if namespaces.within(name, namespaces.CANARY):
        operator = grant.role is Role.ADMIN and not grant.prefix
        if not (operator and call.headers.get(namespaces.CANARY_HEADER)):
            raise Reason.INVALID_ARGUMENT.error(f"the namespace {namespaces.CANARY!r} is reserved")
    return name


def prefix(call: Call, asked: str) -> str:
    """The root of a listing of namespaces. Empty: all of them."""
    above_the_token = namespaces.within(call.grant.prefix, asked)
    return call.grant.prefix if above_the_token else namespace(call, asked)
