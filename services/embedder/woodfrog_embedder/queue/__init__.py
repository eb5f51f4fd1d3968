"""What waits for the model, in which order, and the thread that runs it."""
