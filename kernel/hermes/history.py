"""The view of a log that the loop works from. Adding an entry costs the same however long it is."""

from collections.abc import Iterable, Iterator, Sequence
from typing import TypeVar

from attrs import evolve

from hermes.entries import (
    Answer,
    CallFinished,
    CallStarted,
    Compacted,
    Entry,
    Message,
    Note,
    Opened,
    Question,
    Reconfigured,
    Record,
    Reply,
    Rewound,
    Setup,
    ToolCall,
    TurnEnded,
    UserMessage,
)
from hermes.store import readable

E = TypeVar("E")
CONTINUED = Note("hermes", "continued", {"version": 1})  # takes up a stopped turn where no message is needed


def opens_turn(entry: Entry) -> bool:
    """Return whether a turn is open after this entry, even if none was before."""
    return isinstance(entry, UserMessage | Reply) or entry == CONTINUED


def _live(records: Sequence[Record]) -> list[Record]:
    """Return the records that the last one follows from. The first is never rewound."""
    live = []
    newest = records[-1].seq
    for record in reversed(records):
        if record.seq > newest and record is not records[0]:
            continue
        if isinstance(record.entry, Rewound):
            newest = record.entry.to
        else:
            live.append(record)
    return live[::-1]


class History:
    """A session's conversation, as of its last record.

    Attributes:
        records: The whole log.
        live: The same, without what was rewound.
        messages: What the next request holds. `seqs` has their sequence numbers.
        turn: The records since the last turn ended.
        ending: How the last turn ended.
        open_calls: The calls of the last reply that have no result.
        started: The calls that have begun and have no result.
    """

    def __init__(self, records: Iterable[Record] = ()) -> None:
        self.records: list[Record] = []
        self.live: list[Record] = []
        self.call_ids: set[str] = set()
        self._reset()
        self.extend(records)

    def _reset(self) -> None:
        self.setup = Setup()
        self.messages: list[Message] = []
        self.seqs: list[int] = []
        self.turn: list[Record] = []
        self.ending: TurnEnded | None = None
        self.last_reply: Reply | None = None
        self.reply_is_last = False
        self.steps = 0
        self.open_calls: dict[str, ToolCall] = {}
        self.started: dict[str, CallStarted] = {}
        self.open_questions: dict[str, Question] = {}
        self.answers: dict[str, Answer] = {}
        self._results: dict[str, tuple[int, CallFinished]] = {}
        self._notes: dict[tuple[str, str], Note] = {}

    @property
    def in_turn(self) -> bool:
        """Whether a turn has begun and not ended: it is running, parked, or its process died."""
        return bool(self.turn)

    def note(self, plugin: str, topic: str, newest: int | None = None) -> Note | None:
        """Return the last note on this topic. Raises `HermesError` if its data has a `version` above `newest`."""
        note = self._notes.get((plugin, topic))
        if note and newest is not None:
            readable(note.data, f"This session's {plugin} note {topic!r}", newest)
        return note

    def entries(self, kind: type[E]) -> Iterator[E]:
        """Yield every entry of one type in the whole log, rewound and compacted ones too."""
        return (record.entry for record in self.records if isinstance(record.entry, kind))

    def extend(self, records: Iterable[Record]) -> None:
        """Add records to the view. Those that it has already are skipped."""
        rewound = False
        for record in (record for record in records if not self.records or record.seq > self.records[-1].seq):
            self.records.append(record)
            if isinstance(record.entry, Rewound):
                rewound = True
                continue
            if isinstance(record.entry, Reply):
                self.call_ids.update(call.id for call in record.entry.calls)
            self.live.append(record)
            if not rewound:
                self._apply(record)
        if rewound:
            self.live = _live(self.records)
            self._reset()
            for record in self.live:
                self._apply(record)

    def _apply(self, record: Record) -> None:
        entry = record.entry
        if self.turn or opens_turn(entry):
            self.turn.append(record)
        match entry:
            case Opened(setup) | Reconfigured(setup):
                if evolve(setup, options={}, pinned=False) != evolve(self.setup, options={}, pinned=False):
                    self._drop_signatures()
                self.setup = setup
            case UserMessage():
                self._show(record.seq, entry)
                self.reply_is_last = False
                self.steps = 0 if entry.origin == "user" else self.steps
            case Reply():
                self.last_reply, self.reply_is_last, self.steps = entry, not entry.calls, self.steps + 1
                self.open_calls = {call.id: call for call in entry.calls}
                if entry.calls or entry.text.strip():  # providers refuse an empty message
                    self._show(record.seq, entry)
            case CallStarted():
                self.started[entry.call_id] = entry
            case CallFinished():
                self._finish(record.seq, entry)
            case Question():
                self._add_question(entry)
            case Answer():
                self.open_questions.pop(entry.question_id, None)
                self.answers[entry.question_id] = entry
            case Compacted():
                self._compact(record.seq, entry)
            case TurnEnded():
                self.turn, self.ending, self.steps, self.reply_is_last = [], entry, 0, False
                self.open_questions, self.started = {}, {}
            case Note():
                self._notes[entry.plugin, entry.topic] = entry

    def _show(self, seq: int, message: Message) -> None:
        self.seqs.append(seq)
        self.messages.append(message)

    def _add_question(self, question: Question) -> None:
        """Keep the questions in the order of their calls. Calls are judged side by side, so they may ask in any."""
        places = {id: place for place, id in enumerate(self.open_calls)}
        asked = [*self.open_questions.values(), question]
        asked.sort(key=lambda each: places.get(each.call_id, len(places)))
        self.open_questions = {each.id: each for each in asked}

    def _finish(self, seq: int, result: CallFinished) -> None:
        self.started.pop(result.call_id, None)
        self.open_questions = {key: q for key, q in self.open_questions.items() if q.call_id != result.call_id}
        if self.open_calls.pop(result.call_id, None) is None or self.last_reply is None:
            return
        self._results[result.call_id] = seq, result
        if not self.open_calls:  # results are sent in the order of the calls, however they finished
            for call in self.last_reply.calls:
                self._show(*self._results.pop(call.id))

    def _compact(self, seq: int, change: Compacted) -> None:
        shown, dropped, summary = list(zip(self.seqs, self.messages, strict=True)), set(change.dropped), change.summary
        self.seqs, self.messages = [], []
        keep = True
        for at, message in shown:
            if not isinstance(message, CallFinished):  # a result stays or goes with its call
                keep = at not in dropped
            elif at in change.shortened:
                message = evolve(message, content=change.shortened[at], images=())
            if keep:
                self._show(at, message)
            elif summary:
                self._show(seq, UserMessage(summary, origin="summary"))
                summary = ""
        self._drop_signatures()

    def _drop_signatures(self) -> None:
        """Drop the signed reasoning from the messages.

        Signed reasoning is bound to all that came before it, so a changed prefix makes it invalid.
        """
        self.messages = [
            evolve(message, opaque=None) if isinstance(message, Reply) and message.opaque else message
            for message in self.messages
        ]
