"""The HTTP API. It runs the Python client's operations inside the service.

An operation is a plan without I/O. Its arguments come from the request's JSON, and its result is
the reply's. Each RPC that it asks for goes through the same guard and handler as a gRPC call.
"""
