"""What each quota has used: a running total of what is stored, and the replicas' shared pace."""
