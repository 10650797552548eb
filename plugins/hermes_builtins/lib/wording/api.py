"""Numbers with their nouns."""


def counted(number: int, one: str, several: str = "") -> str:
    """As in "1 file" and "1,200 files"."""
    return f"{number:,} {one if number == 1 else several or f'{one}s'}"
