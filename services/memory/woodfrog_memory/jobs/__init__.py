"""The runner of all background jobs, and the jobs that look after the ledger."""
