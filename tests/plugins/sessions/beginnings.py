"""A test for both built-in stores: a search finds a word by any beginning of it."""

from hermes.testing.store_contract import OPENED, said

WORDS = "running happiness deployment generalization daylight kohlrabi studies cafétéria привет".split()  # noqa: SIM905


class FindsBeginnings:
    async def test_search_finds_a_word_by_each_beginning_and_the_whole_word_first(self, store):
        for word in WORDS:
            await store.create(word, [OPENED, said(2, f"We spoke of {word.title()} then.")])
        for word in WORDS:
            for length in range(3, len(word) + 1):
                assert [hit.session.id for hit in await store.search(word[:length])] == [word], word[:length]
        await store.create("whole", [OPENED, said(2, "We spoke of kohl then.")])
        assert [hit.session.id for hit in await store.search("kohl")] == ["whole", "kohlrabi"]
        assert await store.search("runway") == []
