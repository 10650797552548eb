"""The original's commands that Hermes Kernel lacks, and what a user who types one can do instead."""

_LEARNED = "`hermes learning` lists what the agent changed in its memory and skills."
INSTEAD = {
    "bundles": "Skills cannot be grouped under one name here. `hermes skills list` shows them.",
    "checkpoints": "In a chat, /rollback lists and restores them. `hermes config get checkpoints` shows their limits.",
    "computer-use": "There is no tool here that controls the desktop.",
    "console": "Run each command in your shell; `hermes completion` makes Tab complete them.",
    "curator": f"Nothing tidies skills in the background here. {_LEARNED} `hermes skills lock NAME` protects a skill.",
    "debug": "Nothing is uploaded here. Use `hermes doctor` and `hermes logs`.",
    "dump": "Use `hermes status` and `hermes doctor`.",
    "gui": "Use `hermes desktop`.",
    "journey": _LEARNED,
    "login": "Use `hermes auth login PROVIDER`, or `hermes auth add PROVIDER` for a key.",
    "logout": "Use `hermes auth logout PROVIDER`.",
    "lsp": "Install a language server yourself, and the agent uses it after each edit.",
    "memory-graph": _LEARNED,
    "migrate": "Use `hermes config migrate` for old settings, and `hermes model` to replace a retired model.",
    "moa": "There is no mixture of agents here.",
    "pets": "There are no pets here.",
    "portal": "Use `hermes setup --portal`.",
    "postinstall": "`hermes doctor` names what is missing, and `hermes extras` lists the optional parts.",
    "project": "Start Hermes in the project's folder, and add other folders with /add-dir.",
    "prompt-size": "In a chat, /context shows what fills the model's window.",
    "proxy": "There is no proxy to providers here. `hermes serve` offers the agent itself over OpenAI's API.",
    "secrets": "Store a key with `hermes config set NAME`. A password manager needs a plugin.",
    "slack": "Use `hermes gateway setup slack`.",
    "webhook": "Write each route under platforms.webhook.extra.routes, with `hermes config edit`.",
    "whatsapp-cloud": "The Cloud API needs a plugin. `hermes whatsapp` links an ordinary account.",
}


def explain(name: str) -> str | None:
    if name not in INSTEAD:
        return None
    return f"Hermes Agent has it, but Hermes Kernel does not. {INSTEAD[name]}"
