"""Notes: Markdown and text files, the folders that hold them, and `woodfrog sync`."""
