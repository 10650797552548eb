def table(heads, rows):
    yield ""
    yield f"| {' | '.join(heads)} |"
    yield "|---" * len(heads) + "|"
    for row in rows:
        yield f"| {' | '.join(cell(text) for text in row)} |"


def cell(text):
    return " ".join(text.split()).replace("|", "\\|")
