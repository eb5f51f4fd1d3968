"""Generated from protos/woodfrog/v1 by `make stubs`."""
