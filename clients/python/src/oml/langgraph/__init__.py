"""A LangGraph store in which what an agent puts is reviewed before anyone's search finds it."""

from importlib.util import find_spec

if find_spec("langgraph") is None:
    raise ModuleNotFoundError("`oml.langgraph` needs LangGraph. Install `oml-client[langgraph]`.", name="langgraph")

from ._store import OmlStore

__all__ = ["OmlStore"]
