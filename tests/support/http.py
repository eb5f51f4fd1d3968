"""Calling the HTTP API, and arguments for any of its routes."""

import copy
import ssl

import httpx


def connect(port, token=None, *, tls_ca=None, tls_cert=None, tls_key=None):
    """A client of the HTTP API of the services whose base port is `port`."""
    context = ssl.create_default_context(cafile=tls_ca) if tls_ca else False
    if tls_cert:
        context.load_cert_chain(tls_cert, tls_key)
    return httpx.Client(
        base_url=f"{'https' if tls_ca else 'http'}://127.0.0.1:{port + 4}",
        headers=bearer(token),
        verify=context,
        trust_env=False,
        timeout=60,
    )


def bearer(token):
    return {"Authorization": f"Bearer {token}"} if token else {}


def ok(reply):
    assert reply.status_code == 200, reply.text
    return reply.json()


def failure(reply):
    """Its status and its reason."""
    return reply.status_code, reply.json().get("error", {}).get("reason")


class Operation:
    """One route of the OpenAPI document, called as a program that has read only that would."""

    def __init__(self, document, path, method):
        self._schemas = document["components"]["schemas"]
        self._path, self._method = path, method.upper()
        described = document["paths"][path][method]
        self.name, self._parameters = described["operationId"], described.get("parameters", [])
        body = described.get("requestBody", {}).get("content", {}).get("application/json")
        self._body = body and body["schema"]
        in_body = self._resolved(self._body)["properties"] if body else ()
        self.arguments = {*in_body, *(parameter["name"] for parameter in self._parameters)}

    def call(self, client, token, **given):
        """With those of `given` that it takes, and an example of what else it requires."""
        given = {name: value for name, value in given.items() if name in self.arguments}
        for parameter in self._parameters:
            if parameter.get("required"):
                given.setdefault(parameter["name"], self._example(parameter["schema"]))
        path = self._path.format(**given)
        rest = {name: value for name, value in given.items() if f"{{{name}}}" not in self._path}
        sent = {"json": self._example(self._body) | rest} if self._body else {"params": rest}
        return client.request(self._method, path, headers=bearer(token), **sent)

    def by_name(self):
        """Its other route, `POST /v1/NAME`, which takes every argument in the body."""
        other = copy.copy(self)
        other._method, other._path = "POST", f"/v1/{self.name}"
        other._body = self._body or {"type": "object"}
        return other

    def _resolved(self, schema):
        schema = self._schemas[schema["$ref"].rpartition("/")[2]] if "$ref" in schema else schema
        return self._resolved(schema["anyOf"][0]) if "anyOf" in schema else schema

    def _example(self, schema):
        schema = self._resolved(schema)
        if given := schema.get("enum") or schema.get("examples"):
            return given[0]
        if schema["type"] == "object":
            return {k: self._example(schema["properties"][k]) for k in schema.get("required", ())}
        if schema["type"] == "array":
            return [self._example(schema["items"])]
        return {"string": "x", "integer": 1, "number": 1, "boolean": False}[schema["type"]]


def operations(document):
    return [Operation(document, p, m) for p, methods in document["paths"].items() for m in methods]
