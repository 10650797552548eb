from tests.helpers import invoke, lay_out

OLD = """# mine
model: scripted
provider: custom:my-lab
max_turns: 7
custom_providers:
  - name: My Lab
    base_url: {url}
    api_key: ${{LAB_KEY}}
fallback_model: {{provider: zai, model: glm}}
unknown: stays  # so does this
"""


def test_older_places_move_and_mean_the_same(home, endpoint):
    endpoint.default = "ok"
    lay_out(home.path, {"config.yaml": (old := OLD.format(url=endpoint.url)), ".env": "LAB_KEY=lab-key-value\n"})
    assert "max_turns -> agent.max_turns" in invoke(home, "config", "migrate", "--dry-run").stdout
    assert (home.path / "config.yaml").read_text() == old
    invoke(home, "config", "migrate")
    config, text = home.profile().config.get(raw=True), (home.path / "config.yaml").read_text()
    assert config.keys() == {"model", "agent", "providers", "fallback_providers", "unknown"}
    assert "# mine" in text and "# so does this" in text and "lab-key-value" not in text
    assert (home.send("hi").answer, endpoint.headers[0]["authorization"]) == ("ok", "Bearer lab-key-value")
    assert next(home.path.glob("*.bak")).read_text() == old
    assert "nothing to move" in invoke(home, "config", "migrate").stdout
