"""When a file's time can stand for its content."""

__all__ = ["is_settled"]

FINE_TICK_NS = 50_000_000
COARSE_TICK_NS = 3_000_000_000  # FAT counts in two seconds, and HFS+ in one


def is_settled(stamp: int, now: int) -> bool:
    """Return whether a file's time is old enough to be relied on. Both times are in nanoseconds.

    A second change within the same tick of the file system's clock would leave the same stamp.
    """
    is_fine = stamp % 10_000_000 != 0
    return now - stamp > (FINE_TICK_NS if is_fine else COARSE_TICK_NS)
