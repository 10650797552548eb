"""Seeded random edits, against plain list and string operations."""

import difflib
import random
import re


def apply_diff(lines, diff):
    result, at = [], 0
    for row in diff.split("\n")[2:-1]:
        if header := re.match(r"@@ -(\d+),(\d+)", row):
            start = int(header[1]) - (header[2] != "0")
            result, at = result + lines[at:start], start
            continue
        if row[0] != "+":
            assert lines[at] == row[1:]
            at += 1
        if row[0] != "-":
            result.append(row[1:])
    return result + lines[at:]


async def test_replace_agrees_with_str_replace(use, put):
    rng = random.Random(1)
    for _ in range(200):
        text = "".join(rng.choices("ab é\n\n", k=rng.randint(1, 50)))
        old = text[(start := rng.randrange(len(text))) : start + rng.randint(1, 8)]
        new, end = "".join(rng.choices("xa\n", k=rng.randint(0, 4))), rng.choice(["\n", "\r\n"])
        end, everywhere = end if "\n" in text else "\n", rng.random() < 0.5
        path = put("f", text.replace("\n", end))
        result = await use("patch", path="f", old_string=old, new_string=new, replace_all=everywhere)
        allowed = old != new and (everywhere or text.find(old) == text.rfind(old))
        expected = text.replace(old, new) if allowed else text
        assert path.read_bytes().decode() == expected.replace("\n", end), (text, old, new)
        assert ("error" in result) != allowed
        if allowed:
            assert apply_diff(text.splitlines(), result["diff"]) == expected.splitlines(), (text, old, new)


async def test_a_diff_of_two_texts_turns_one_into_the_other(use, put):
    rng = random.Random(2)
    for _ in range(200):
        old = [f"{'  ' * rng.randint(0, 2)}line {number}" for number in range(rng.randint(1, 25))]
        new = [line for line in old if rng.random() < 0.85]
        for number in range(rng.randint(1, 3)):
            new.insert(rng.randint(0, len(new)), f"new {number}")
        rows = list(difflib.unified_diff(old, new, n=rng.randint(1, 3), lineterm=""))[2:]
        rows = [row + " " * (row[0] in " -" and rng.random() < 0.2) for row in rows]
        end = rng.choice(["\n", "\r\n"]) if len(old) > 1 else "\n"
        bom, last = rng.choice(["", "\ufeff"]), rng.choice(["", end])
        path = put("f", bom + end.join(old) + last)
        result = await use("patch", patch="\n".join(["*** Update File: f", *rows]))
        assert path.read_bytes().decode() == bom + end.join(new) + last, (old, rows, result)
        assert apply_diff(old, result["diff"]) == new
