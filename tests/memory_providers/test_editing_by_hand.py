import json

from hermes.testing import call
from tests.helpers import invoke


def test_entries_are_added_replaced_and_removed(home):
    def edit(*options):
        return str(invoke(home, "memory", "edit", "User", *options).exception or "")

    (path := home.path / "memories/USER.md").parent.mkdir()
    path.write_bytes("\ufeffone\r\n§\r\ntwo\r\nlines\r\n§\r\nthree\r\n".encode())
    assert not edit("--remove", "two\r\nlines", "--add", " second ") + edit("--add", "three") + edit("--remove", "one")
    home.environ["FERN_API_KEY"] = "sk-fern-0123456789"
    assert "no such entry" in edit("--remove", "sec", "--add", "lost")
    assert "your keys" in edit("--add", "It is sk-fern-0123456789")
    assert "Shorten" in edit("--add", "x" * 2000)
    assert "Give an entry" in edit()
    assert path.read_text() == "second\n§\nthree"


def remember(home, model, *operations):
    model.script(call("memory", target="user", operations=list(operations)), "Noted.")
    home.send("Remember.", scripted=model)


def entries(home):
    return json.loads(invoke(home, "memory", "show", "--json").stdout)["user"]["entries"]


def test_undo_never_sets_an_old_fact_beside_its_later_edit(home, model):
    invoke(home, "memory", "edit", "user", "--add", "Lives in Oslo.")
    moved = {"action": "replace", "old_text": "Oslo", "content": "Lives in Bergen."}
    remember(home, model, moved, {"action": "add", "content": "Has a cat."})
    invoke(home, "memory", "edit", "user", "--remove", "Lives in Bergen.", "--add", "Lives in Tromsø.")
    assert "changed or removed since, so nothing was undone" in str(invoke(home, "learning", "undo").exception)
    assert entries(home) == ["Lives in Tromsø.", "Has a cat."]
    assert invoke(home, "learning", "undo", "--force").exit_code == 0 and entries(home) == ["Lives in Tromsø."]


def test_what_makes_room_is_named(home, model):
    home.configure(memory={"user_char_limit": 40})
    invoke(home, "memory", "edit", "user", "--add", "Grows ferns.")
    assert "moved to its archive" not in invoke(home, "memory", "edit", "user", "--add", "Has a cat.").output
    assert "- Grows ferns." in invoke(home, "memory", "edit", "user", "--add", "Walks to work each day.").output
    remember(home, model, {"action": "add", "content": "Reads maps."})
    assert any(notice.endswith("- Has a cat.") for notice in home.notices)
    remember(home, model, {"action": "remove", "old_text": "Walks"})
    invoke(home, "memory", "edit", "user", "--add", "Sings in a choir.")
    invoke(home, "learning", "undo")
    assert home.notices[-1].endswith("- Reads maps.\n- Sings in a choir.")


def test_a_mask_is_never_saved_in_place_of_a_key(home, model):
    home.environ["FERN_API_KEY"] = "sk-fern-0123456789"
    (path := home.path / "memories/USER.md").parent.mkdir()
    path.write_text("The key is sk-fern-0123456789")
    [shown] = entries(home)
    refused = invoke(home, "memory", "edit", "user", "--remove", shown, "--add", f"{shown}, for ferns")
    assert "would replace it" in str(refused.exception) and path.read_text() == "The key is sk-fern-0123456789"
    remember(home, model, {"action": "remove", "old_text": "The key is"})
    assert "held a key" in str(invoke(home, "learning", "undo").exception) and path.read_text() == ""
