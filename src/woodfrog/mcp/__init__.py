"""The Model Context Protocol server behind `woodfrog mcp`."""
