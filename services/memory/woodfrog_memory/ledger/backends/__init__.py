"""The databases that can hold a ledger: how to connect to each, and what its errors mean."""
