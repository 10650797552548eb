
from hermes import hookimpl, tool


@tool
def greet() -> str:
    """Say something."""
    return 'hello'

@hookimpl
def tools():
    return [greet]
