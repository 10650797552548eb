"""A network that asks.

A command is pointed to a proxy of its own (`proxy.py`). On Linux, a seccomp filter also hands every `connect` and
`listen` to Hermes (`supervisor.py`), so a program that ignores the proxy is held to the same rules (`gate.py`).
"""
