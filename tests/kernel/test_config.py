from typing import Any, Literal

import pytest
from attrs import field, frozen
from hypothesis import given, settings
from hypothesis import strategies as st
from ruamel.yaml import YAML

from hermes import HermesError
from hermes.config import Config
from hermes.convert import plain
from hermes.yamledit import REMOVE, edit_yaml
from hermes.yamlfile import load_yaml


@frozen
class Section:
    enabled: bool = True
    mode: Literal["smart", "off"] = "smart"
    name: str = ""
    limit: int = 5
    names: list[str] = field(factory=list)
    extra: dict[str, Any] = field(factory=dict)


@pytest.fixture
def config(tmp_path):
    def write(text):
        (tmp_path / "config.yaml").write_bytes(text if isinstance(text, bytes) else text.encode())
        return Config(tmp_path / "config.yaml", {"N": "7", "WHO": "bee"}.get)

    return write


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("enabled: off", Section(enabled=False)),
        ("enabled: 'No'", Section(enabled=False)),
        ("mode: off", Section(mode="off")),
        ("mode: false", Section(mode="off")),
        ("mode: OFF", Section(mode="off")),
        ("name: no", Section(name="no")),
        ("name: 4.10", Section(name="4.10")),
        ("name: 08:30", Section(name="08:30")),
        ("name: 2026-01-02", Section(name="2026-01-02")),
        ("name: ${WHO}-${UNSET}-$WHO", Section(name="bee-${UNSET}-$WHO")),
        ("limit: ${N}", Section(limit=7)),
        ("limit: 1_000", Section(limit=1000)),
        ("limit:", Section()),
        ("limit: ''", Section()),
        ("names: solo", Section(names=["solo"])),
        ("names: [on, 12]", Section(names=["on", "12"])),
        ("extra: {on: yes, n: [1, null], '${N}': ''}", Section(extra={"on": True, "n": [1, None], "${N}": ""})),
        ("invented: 1", Section()),
        ("<<: {limit: 2, name: a}\n  name: b", Section(limit=2, name="b")),
    ],
)
def test_values_mean_what_their_authors_meant(config, line, expected):
    assert config(f"s:\n  {line}\n").section("s", Section) == expected
    assert config(f"\ufeff\n---\ns:\n\n  {line}  # why\n".replace("\n", "\r\n")).section("s", Section) == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("s:\n  limit: 1\n name: x\n", "line 3"),
        ("s:\n\tlimit: 1\n", "line 2"),
        ("# c\ns:\n  name: a\n  limit: many\n", 'line 4: s.limit must be a whole number, not "many"'),
        ("s:\n  names:\n    - a\n    - [b]\n", "line 4: s.names.1 must be text"),
        ("s: words\n", "line 1: s must be a map"),
        ("s: 1\nt: 2\ns: 3\n", "line 3: s is already set on line 1"),
        ("- a\n", "line 1: settings must be"),
        ("s:\n  name: caf\xe9\n".encode("latin-1"), "line 2: the file is not UTF-8"),
        ("s: &loop [*loop]\n", "over the limit"),
        pytest.param("s: " + "[" * 5000, "over the limit", id="deep"),
        pytest.param("#" * 1_000_001, "over the limit", id="long"),
        pytest.param(
            "a0: &a0 x\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(12)),
            "over the limit",
            id="aliases",
        ),
    ],
)
def test_a_broken_file_is_named_with_its_line(config, text, message):
    with pytest.raises(HermesError, match=r"config\.yaml") as error:
        config(text).section("s", Section)
    assert message in str(error.value)


SAMPLE = """\
# top
model:
    name:   old      # aligned
    flags: {a: 1}
    empty:   # later

# between
list:
- one  # first
# about two
- two
rows:
  - id: a   # row
    'on': off
long: |
  text
last: end"""


@pytest.mark.parametrize(
    ("key", "value", "old", "new"),
    [
        ("model.name", "new", "old  ", "new  "),
        ("model.name", "yes", "old  ", '"yes"  '),
        ("model.name", "a: b # c", "old  ", '"a: b # c"  '),
        ("model.name", None, "    name:   old      # aligned\n", ""),
        ("model.added", 5, "# later\n", "# later\n    added: 5\n"),
        ("model.flags.b", True, "{a: 1}", "{a: 1, b: true}"),
        ("model.empty", "x", "empty:   #", "empty: x   #"),
        ("model.empty.deep", 1, "# later\n", "# later\n      deep: 1\n"),
        ("list", ["one", "two", "three"], "- two\n", "- two\n- three\n"),
        ("list", ["one"], "# about two\n- two\n", ""),
        ("rows.0.id", "b", "id: a", "id: b"),
        ("long", "short", "|\n  text", "short"),
        ("streaming.enabled", True, "last: end", "last: end\nstreaming:\n  enabled: true\n"),
        ("missing.key", None, "", ""),
    ],
)
@pytest.mark.parametrize("save", [str, lambda text: "\ufeff" + text.replace("\n", "\r\n")])
def test_a_write_changes_only_its_own_lines(config, key, value, old, new, save):
    file = config(save(SAMPLE))
    file.set(key, value)
    assert file.path.read_bytes().decode() == save(SAMPLE.replace(old, new, 1))
    assert file.get(key) == value


def test_a_write_that_would_change_another_key_is_refused(config):
    file = config(text := "a: &shared\n  x: 1\nb: *shared\n")
    with pytest.raises(HermesError, match="by hand"):
        file.set("a.x", 2)
    assert file.path.read_text() == text


def test_a_write_follows_a_link_and_keeps_the_mode(config, tmp_path):
    real = config("a: 1\n").path.rename(tmp_path / "real.yaml")
    real.chmod(0o640)
    (tmp_path / "config.yaml").symlink_to(real)
    Config(tmp_path / "config.yaml", {}.get).set("a", 2)
    assert (real.read_text(), real.stat().st_mode & 0o777) == ("a: 2\n", 0o640)


keys = st.sampled_from(["a", "b", "on", "x y"])
scalars = st.booleans() | st.integers() | st.text(min_size=1, max_size=8) | st.sampled_from(["off", "1e3", "~", "08"])
trees = st.dictionaries(keys, st.dictionaries(keys, scalars | st.lists(scalars, max_size=2), min_size=1), min_size=1)


@settings(max_examples=60, derandomize=True, deadline=None)
@given(tree=trees, outer=keys, inner=keys, value=scalars | st.lists(scalars, max_size=3) | st.just(REMOVE))
def test_any_edit_reads_back_and_leaves_the_rest(tree, outer, inner, value):
    text = "# head\n"
    for section, items in tree.items():
        for name, item in items.items():
            text = edit_yaml(text, [section, name], item, "test")
    assert YAML(typ="safe", pure=True).load(text) == tree
    if value is not REMOVE or inner in tree.get(outer, ()):
        edited = edit_yaml(text + "# foot\n", [outer, inner], value, "test")
        section = {k: v for k, v in (tree.get(outer, {}) | {inner: value}).items() if v is not REMOVE}
        assert plain(load_yaml(edited, "test")[0]) == tree | {outer: section or None}
        assert edited.startswith("# head\n") and "# foot\n" in edited


def test_an_empty_list_is_an_empty_map(home):
    (home.path / "config.yaml").write_text("providers: []\nterminal: []\n")
    assert home.profile().config.section("providers", dict[str, str]) == {}
    home.profile().check()


@pytest.mark.parametrize("damage", [None, b"", b"[1, 2]", b"\xff", b"7"])
def test_the_parsed_copy_says_what_the_file_says(home, damage):
    path, cache = home.path / "config.yaml", home.path / "cache/config.parsed"
    path.write_text("a:\n  mode: off\n  list: [word, 007, [list, 1.5], null]\n")
    first = home.profile().config
    assert cache.stat().st_mode & 0o777 == 0o600
    if damage is not None:
        cache.write_bytes(damage)
    again = home.profile().config
    assert again.get() == first.get() == {"a": {"mode": False, "list": ["word", 7, ["list", 1.5], None]}}
    assert (again.section("a.mode", str), again.where("a.list")) == ("off", f"{path}, line 3")
    path.write_text("a:\n  mode: onn\n  list: [word, 007, [list, 1.5], null]\n")
    assert home.profile().config.get("a.mode") == "onn"


@pytest.mark.usefixtures("in_process")
def test_a_value_out_of_range_is_named_by_its_key_and_line(home):
    (home.path / "config.yaml").write_text("agent:\n  max_turns: -1\n")
    assert "line 2: agent.max_turns must be >= 1, not -1." in home.run("-z", "hi").stderr


@pytest.mark.parametrize("changed_by", ["itself", "another process"])
def test_settings_that_were_changed_and_not_used_since_stay_in_force_when_the_file_breaks(home, changed_by):
    profile = home.profile()
    if changed_by == "itself":
        profile.config.set("agent.max_turns", 7)
    else:
        home.profile().config.set("agent.max_turns", 7)
        profile.refresh()
    profile.config.path.write_text("oops: [\n")
    profile.refresh()
    assert "the earlier settings stay in force" in str(home.notices)
    assert profile.config.get("agent.max_turns") == 7
