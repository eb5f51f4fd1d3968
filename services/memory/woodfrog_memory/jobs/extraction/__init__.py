"""Fact extraction: what the model is asked, how it is called, and the job that works the queue."""
