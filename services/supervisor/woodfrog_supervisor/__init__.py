"""The supervisor service: the restart policy, its drivers and the canary."""
