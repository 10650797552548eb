"""A distribution without a model gets the user's, with its keys and no others."""

import pytest

from tests.helpers import lay_out

KEYS = ("LOCAL_KEY", "WORK_KEY", "OPENROUTER_API_KEY", "ANTHROPIC_API_KEY", "TELEGRAM_BOT_TOKEN", "NEWS_TOKEN")
LOCAL = {"base_url": "http://127.0.0.1:1/v1", "api_key": "${LOCAL_KEY}"}
WORK = {"base_url": "http://127.0.0.1:2/custom/local", "api_key": "${WORK_KEY}"}
MODELS = {
    "an address": (
        {"model": {"provider": "custom", "default": "m", **LOCAL}, "providers": {"work": WORK}},
        "LOCAL_KEY",
    ),
    "an entry": (
        {"model": {"provider": "My Local", "default": "m"}, "providers": {"My Local": LOCAL, "work": WORK}},
        "LOCAL_KEY",
    ),
    "a listed entry": (
        {
            "model": {"provider": "custom:local", "default": "m"},
            "custom_providers": [{"name": "work", **WORK}, {"name": "Local", **LOCAL}],
        },
        "LOCAL_KEY",
    ),
    "a service": ({"model": {"provider": "anthropic"}, "providers": {"work": WORK}}, "ANTHROPIC_API_KEY"),
    "a key alone": ({"providers": {"work": WORK}}, "OPENROUTER_API_KEY"),
}


@pytest.mark.parametrize(("settings", "key"), MODELS.values(), ids=MODELS)
def test_only_the_models_key_and_entry_are_copied(home, hermes, tmp_path, settings, key):
    lay_out(home.path, {".env": "".join(f"{name}=value-of-{name}\n" for name in KEYS)})
    # A plugin of the original's kind is given every variable, so loading it reads them all.
    lay_out(home.path / "plugins/dice", {"plugin.yaml": "name: dice\n", "__init__.py": "def register(ctx): pass\n"})
    home.configure(**settings, plugins={"enabled": ["dice"]}, news={"token": "${NEWS_TOKEN}"})
    lay_out(tmp_path / "bot", {"SOUL.md": "You dig.", "distribution.yaml": "name: bot\n"})
    assert "It uses your model" in hermes("profile", "install", tmp_path / "bot", "-y")
    bot = home.path / "profiles/bot"
    assert (bot / ".env").read_text() == f"{key}=value-of-{key}\n"
    assert "WORK_KEY" not in "".join(path.read_text() for path in bot.glob("config.yaml"))
    assert "ok    endpoint" in hermes("-p", "bot", "doctor", "--offline")
