import os

# LangChain and LangGraph would send every run to LangSmith if a developer's shell said so.
for name in ("LANGSMITH_TRACING", "LANGCHAIN_TRACING"):
    os.environ[name] = os.environ[f"{name}_V2"] = "false"
# The OpenAI Agents SDK sends its traces to OpenAI unless it is told not to.
os.environ["OPENAI_AGENTS_DISABLE_TRACING"] = "true"
