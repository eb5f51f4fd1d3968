"""The HTTP API. It runs the Python client's operations inside the service.

An operation is a plan without I/O, so its arguments are a request's JSON, its result is the reply's,
and each RPC that it asks for goes through the same guard and handler as one that came by gRPC.
"""
