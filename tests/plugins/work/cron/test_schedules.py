import json
import random
from datetime import UTC, datetime, timedelta
from itertools import pairwise
from zoneinfo import ZoneInfo

import pytest

from hermes import HermesError
from hermes_builtins.work.cron.schedule_parser import parse_schedule
from hermes_builtins.work.cron.steps import misleading_step
from hermes_builtins.work.cron.times import next_time, read_time, written
from tests.helpers import invoke

BERLIN = ZoneInfo("Europe/Berlin")
FRIDAY = "2026-10-23T09:00+02:00"


def coming(text, start=FRIDAY, count=2):
    after, times = read_time(start, BERLIN), []
    schedule = parse_schedule(text, after, BERLIN)
    while len(times) < count and (after := next_time(schedule, after, BERLIN)):
        times.append(written(after, BERLIN)[5:16].replace("T", " "))
    return ", ".join(times)


@pytest.mark.parametrize(
    ("spellings", "times"),
    [
        (["30m", "30 min", "in 30 minutes", "0.5h", "at 9:30", "today at 9.30am"], "10-23 09:30"),
        (["1h30m", "in 1 hour and 30 minutes", "2026-10-23 10:30", "2026-10-23T08:30Z"], "10-23 10:30"),
        (["tomorrow at 8", "23h", "on saturday at 8"], "10-24 08:00"),
        (["next friday at noon", "2026-10-30 at 12:00"], "10-30 12:00"),
        (["every 2h", "Every 120 Minutes", "every 2 hrs"], "10-23 11:00, 10-23 13:00"),
        (["every hour", "hourly", "@HOURLY", "0 * * * * 0"], "10-23 10:00, 10-23 11:00"),
        (["every other hour"], "10-23 11:00, 10-23 13:00"),
        (
            ["Every other Friday at 17:00", "every 2 weeks on fri at 5pm", "fortnightly on friday at 17"],
            "10-23 17:00, 11-06 17:00",
        ),
        (["every other friday at 8", "every other week on friday at 8"], "10-30 08:00, 11-13 08:00"),
        (["every other friday at 8 starting 2026-11-06"], "11-06 08:00, 11-20 08:00"),
        (["every other monday and friday at 17"], "10-23 17:00, 11-02 17:00"),
        (["every other day at 8", "every 2 days at 8:00"], "10-24 08:00, 10-26 08:00"),
        (["every 3 weeks on sunday at 9"], "10-25 09:00, 11-15 09:00"),
        (["every 90s"], "10-23 09:01, 10-23 09:03"),
        (["@daily", "daily", "every day at midnight", "daily at 12am"], "10-24 00:00, 10-25 00:00"),
        (["0 9 * * 1-5", "0 9 * * MON-FRI", "0 9 ? * monday-friday", "weekdays at 9"], "10-26 09:00, 10-27 09:00"),
        (["every weekday at 08:30", "8:30 every weekday", "mon-fri 8:30am"], "10-26 08:30, 10-27 08:30"),
        (["every monday 9am", "Mondays at 9:00", "on mondays at 9", "0 9 * * MON"], "10-26 09:00, 11-02 09:00"),
        (["every tue, thurs and sat at 5 p.m."], "10-24 17:00, 10-27 17:00"),
        (["every weekend at 7pm", "0 19 * * sat-sun", "at 19:00 on weekends"], "10-24 19:00, 10-25 19:00"),
        (["every day at 9am and 5pm"], "10-23 17:00, 10-24 09:00"),
        (["every month on the 1st at 9", "on the first of every month at 9:00"], "11-01 09:00, 12-01 09:00"),
        (["the last day of each month at 18:00", "every last day of the month at 6pm"], "10-31 18:00, 11-30 18:00"),
    ],
)
def test_spellings(spellings, times):
    assert {text: coming(text) for text in spellings} == dict.fromkeys(spellings, times)


@pytest.mark.parametrize(
    ("bare", "meant"),
    [
        ("Every other Friday.", "every other friday at 9"),
        ("every other friday starting 2026-11-06", "every other friday at 9 starting 2026-11-06"),
        ("every weekday", "every weekday at 9"),
        ("mondays and thursdays", "mondays and thursdays at 9"),
        ("every 1st of the month", "every 1st of the month at 9"),
        ("every evening", "every day at 18:00"),
        ("tomorrow", "tomorrow at 9"),
        ("next friday", "next friday at 9"),
    ],
)
def test_days_with_no_time_get_a_usual_one(bare, meant):
    assert coming(bare) == coming(meant)


def test_an_assumed_time_is_stated(home):
    assert "09:00 is assumed" in invoke(home, "cron", "create", "every other Friday", "--message", "Bins").output
    assert "every other Friday at 09:00" in invoke(home, "cron", "list").output
    assert "assumed" not in invoke(home, "cron", "create", "every day", "--message", "Pills").output


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("monday 9am", "every monday"),
        ("every other week at 9", "name a day of the week"),
        ("every 0 weeks on monday at 9", "from 1 to"),
        ("every 10s", "once a minute"),
        ("every 0m", "once a minute"),
        ("0 0 9 * * *", "the last is the second"),
        ("0 9 31 2 *", "day-of-month"),
        ("61 * * * *", "minute"),
        ("every day at 25:00", "`25:00` is no time of day"),
        ("31 feb", "date in numbers"),
        ("1 March", "date in numbers"),
        ("on sept 3rd at 9", "date in numbers"),
        ("every evening at 8", "am or pm"),
        ("03/04/2027 09:00", "either way"),
        ("every 99999999999d", "not a schedule"),
        ("", "form"),
        ("a" * 10_000, "200 characters"),
    ],
    ids=lambda value: value[:20],
)
def test_what_is_unclear_is_refused(text, words):
    with pytest.raises(HermesError, match=words):
        coming(text)


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ("*/120 * * * *", "`every 2h`"),
        ("0/90 * * * *", "`every 90m`"),
        ("0-59/120 * * * *", "`every 2h`"),
        ("*/45 * * * *", "`every 45m`, or `0,45`"),
        ("0 */36 * * *", "`every 36h`"),
        ("0 */48 * * * 0", "`every 2d`"),
        ("0 */5 * * *", "`every 5h`"),
        ("0 9-17/12 * * *", "`every 12h`"),
        ("0 9 */14 * *", "`every 14d`, or `1,15,29`"),
        ("0 9 1 */5 *", "`1,6,11`"),
        ("0 9 * * */14", "`every 14d`"),
        ("0 9 * * MON/2", "`every 2d`, or `1,3,5"),
        ("* */2 * * *", "`0 */2 * * *`"),
    ],
)
def test_a_step_that_misleads_is_refused_with_what_to_write(home, text, advice):
    for command in (["create", text, "Report."], ["next", text]):
        assert advice in str(invoke(home, "cron", *command).exception)


def test_a_starred_step_is_accepted_just_when_its_gaps_are_all_that_long(home):
    start = datetime(2026, 1, 1, tzinfo=UTC)
    for shape, unit in (("*/{} * * * *", timedelta(minutes=1)), ("0 */{} * * *", timedelta(hours=1))):
        for step in range(1, 130):
            schedule, times = parse_schedule(shape.format(step), start, UTC), [start]
            while len(times) < 62:
                times.append(next_time(schedule, times[-1], UTC))
            is_even = {second - first for first, second in pairwise(times)} == {unit * step}
            assert is_even == (not misleading_step(schedule)), schedule
    for text in ("0-59/45 * * * *", "5/15 9-17/2 * * 1-5", "0 9 1 */3 *", "0 9 1-31/2 * *", "0-59 */2 * * *"):
        assert invoke(home, "cron", "next", text).exit_code == 0


def test_a_repeated_or_skipped_hour_fires_once():
    assert coming("30 2 * * *", "2026-10-24T12:00") == "10-25 02:30, 10-26 02:30"
    assert coming("30 2 * * *", "2026-10-25T02:10+01:00", 1) == "10-26 02:30"
    assert coming("30 2 * * *", "2027-03-27T12:00") == "03-28 03:00, 03-29 02:30"


@pytest.mark.parametrize("from_host", [True, False])
def test_next_across_clock_changes(home, from_host):
    home.environ["TZ"] = "Europe/Berlin" if from_host else "Asia/Tokyo"
    zone = [] if from_host else ["--timezone", "europe/berlin"]
    for start, wanted in ((FRIDAY, "2026-10-26T09:00:00+01:00"), ("2027-03-26T09:00", "2027-03-29T09:00:00+02:00")):
        run = home.run("cron", "next", "0 9 * * 1-5", "--from", start, "--count", "1", "--json", *zone)
        assert json.loads(run.stdout) == [wanted]


def test_any_words_give_a_schedule_that_moves_forward_or_an_error():
    chance, parsed = random.Random(5), 0
    words = (
        "every at on in and , next day weekday mon friday 9 0 30m 2h 08:30 5pm * */15 1-5 noon month the 1st - @daily"
    )
    for _ in range(4000):
        now = datetime(2026, 10, 24, tzinfo=UTC) + timedelta(minutes=chance.randrange(3000))
        try:
            schedule = parse_schedule(" ".join(chance.choices(words.split(), k=chance.randint(1, 5))), now, BERLIN)
        except HermesError:
            continue
        times, parsed = [now], parsed + 1
        while len(times) < 4 and (later := next_time(schedule, times[-1], BERLIN)):
            times.append(later)
        assert all(first < second for first, second in pairwise(times))
    assert parsed > 100
