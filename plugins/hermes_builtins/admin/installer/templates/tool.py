"""A tool is a typed function with a docstring."""

from hermes import Tool, ToolError, hookimpl, tool


@tool(read_only=True)
def my_plugin_count(text: str, unique: bool = False) -> dict[str, int]:
    """Count the words in a text.

    Args:
        unique: Count each word once.
    """
    if not (words := text.lower().split()):
        raise ToolError("The text is empty.")  # the model reads this
    return {"words": len(set(words) if unique else words)}


@hookimpl
def tools() -> list[Tool]:
    return [my_plugin_count]
