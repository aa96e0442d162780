"""Handing over replies one at a time, in the order of their recording.

A recording and its replay follow one rule: the next reply is handed over when the program has dealt
with the one before. A recording gives each event a tick, and a replay also waits until all those
with earlier ticks have happened. A time-out that runs out is an event too.

If a recording was added to, the replies that were stored first go first, as they did then.
Each case of a run waits only for its own events, so it replays whichever others run.
"""

import heapq
import itertools
import math
import os
import threading
import time
from collections import defaultdict
from collections.abc import Callable
from weakref import WeakValueDictionary

from jevsim.core.wire.messages import Timeout, Timing
from jevsim.record.backends.order.activity import Activity
from jevsim.record.backends.order.callers import (
    MAIN,
    Caller,
    Roster,
    case_of,
    current,
    open_rosters,
)
from jevsim.record.backends.order.recordings import Recording
from jevsim.record.backends.order.sleeps import Sleep, Sleeper, Sleeps
from jevsim.record.backends.order.turns import HEAD, NAP_S, Turn, Verdict
from jevsim.record.cassette.store import Cassette

# How long a replay waits for an event that the program may no longer have. It also waits for as
# long as the waiting call took when it was recorded, up to a limit, since a hedge may be timed.
GRACE_S = 2.0
MOST_LATENCY_S = 6.0
# How long a child process gets to deal with a reply, if nothing shows that it has.
_CHILD_S = 0.25
# The first in line loses its place if it has not asked for this long, as its loop may be blocked.
_ABSENT_S = 3 * NAP_S

open_timelines: list["Timeline"] = []


class Timeline:
    """The calls of one block that are under way, and the line in which their replies wait."""

    def __init__(self, cassette: Cassette) -> None:
        self.roster = Roster()
        self.id = os.urandom(6).hex()
        self.lock = threading.RLock()
        self.calls: set[Call] = set()
        # By case and name, the recordings that are being followed.
        self.recordings: defaultdict[str, dict[str, Recording]] = defaultdict(dict)
        # By name and case, the events of those recordings.
        self._events: dict[str, dict[str, tuple[list[Timing], list[Timeout]]]] = {}
        self._live_cases: set[str] = set()
        self.timers: WeakValueDictionary[tuple[str, int], Timer] = WeakValueDictionary()
        self.sleeps = Sleeps()
        # The jobs in process pools whose futures will say when they are done.
        self._jobs: set[str] = set()
        # The calls of child processes, by the numbers that they know them by.
        self.lent: dict[int, Call] = {}
        self.last_tick = 0
        self.has_timed_calls = False
        # The time-outs that ran out as they came. A recording stores them in its next line.
        self.timeouts: list[Timeout] = []
        self._cassette = cassette
        self._activity = Activity(self.roster.threads)
        self._line: list[tuple[tuple[float, int, int], Waiter]] = []
        self._arrivals = itertools.count()
        self._last_caller: str | None = MAIN
        # The call in a child process that was last handed a reply, and when.
        self._in_child: tuple[Waiter, float] | None = None

    def open(self) -> None:
        """Name the callers and follow the time-outs that start from now on."""
        with self.lock:
            if self not in open_timelines:
                open_timelines.append(self)
                open_rosters.append(self.roster)
                self.roster.threads.add(threading.current_thread())

    def close(self) -> None:
        with self.lock:
            if self in open_timelines:
                open_timelines.remove(self)
                open_rosters.remove(self.roster)

    def lend(self, call: "Call", process: int) -> int:
        """Return the number by which a child process is to ask for a call's turns."""
        with self.lock:
            call.process = process
            call.number = next(self._arrivals) + 1
            self.lent[call.number] = call
            return call.number

    def replayed(self, timing: Timing, latency_ms: float | None, caller: str) -> "StoredCall":
        """Begin a call that a stored line answers."""
        with self.lock:
            case = case_of(timing.caller)
            if (recording := self.recordings[case].get(timing.recording)) is None:
                recording = self._enter(timing.recording, case)
            recording.note([timing.asked])
            return StoredCall(self, caller, recording, timing, (latency_ms or 0) / 1000)

    def live(self, caller: str) -> "LiveCall":
        """Begin a call that goes live to be recorded."""
        with self.lock:
            call = LiveCall(self, caller)
            if call.is_timed:
                self.has_timed_calls = True
                self._live_cases.add(case_of(caller))
                self.fall_out_of_step(caller)
            return call

    def fall_out_of_step(self, caller: str | None = None) -> None:
        """Stop waiting for recorded events, since the program is not the one that made them."""
        with self.lock:
            for recording in self.followed_by(caller or MAIN):
                recording.in_step = False

    def followed_by(self, caller: str) -> list[Recording]:
        """Return the recordings of a caller's case, or all of them if it works on none."""
        case = case_of(caller)
        cases = list(self.recordings) if case == MAIN else [case]
        return [recording for case in cases for recording in self.recordings[case].values()]

    def tick(self) -> int:
        self.last_tick += 1
        return self.last_tick

    def woke(self, sleeper: Sleeper) -> None:
        """Tell the calls that are under way of a sleep that has run out."""
        with self.lock:
            previous = self.sleeps.end(sleeper, self.last_tick)
            for call in self.calls:
                call.outlast(sleeper, previous)

    def heard_from(self, process: int | None, caller: str) -> None:
        """Take a new call, or an idle child, as a sign that the last reply has been dealt with."""
        with self.lock:
            if self._in_child is None:
                return
            last = self._in_child[0]
            job = next((job for job in self._jobs if _is_within(last.caller, job)), None)
            if _is_within(caller, job) if job else process in (None, last.process):
                self._in_child = None

    def job_started(self, job: str, caller: Caller) -> None:
        with self.lock:
            self._jobs.add(job)
            self.roster.threads.update(caller.threads)

    def job_ended(self, job: str) -> None:
        with self.lock:
            self._jobs.discard(job)
            if self._in_child and _is_within(self._in_child[0].caller, job):
                self._in_child = None

    def is_first(self, waiter: "Waiter", rank: float, tick: int, *, blocks: bool) -> bool:
        """Put a waiter in line if it is not there, and tell whether it is at the front."""
        now = time.monotonic()
        waiter.seen_at = now
        if waiter.place is None or waiter.place[:2] != (rank, tick):
            waiter.place = rank, tick, next(self._arrivals)
            waiter.thread = threading.get_ident()
            heapq.heappush(self._line, (waiter.place, waiter))
        while (first := self.first()) and first is not waiter:
            is_blocked = blocks and first.thread == waiter.thread and first.process is None
            if not is_blocked and now - first.seen_at < _ABSENT_S:
                return False
            first.place = None
        return True

    def first(self) -> "Waiter | None":
        while self._line and self._line[0][1].place != self._line[0][0]:
            heapq.heappop(self._line)
        return self._line[0][1] if self._line else None

    def is_sequential(self, call: "Call") -> bool:
        """Tell whether the block's own thread is making one call after another."""
        return call.caller == MAIN == self._last_caller and len(self.calls) == 1

    def is_idle(self) -> bool:
        """Tell whether the other threads, and the children, have dealt with the last reply."""
        if self._in_child and time.monotonic() - self._in_child[1] < _CHILD_S:
            return False
        return self._activity.is_idle()

    def hand_over(self, waiter: "Waiter") -> None:
        self._last_caller = waiter.caller if isinstance(waiter, Call) else None
        self._in_child = (waiter, time.monotonic()) if waiter.process else None
        self._activity.restart()
        self.step_out(waiter)

    def step_out(self, waiter: "Waiter") -> None:
        waiter.place = None
        if (first := self.first()) and (wake := first.wake):
            wake()

    def is_overdue(self, recording: Recording, since: float, latency_s: float, tick: float) -> bool:
        """Tell whether the events before a tick have been waited for long enough."""
        now = time.monotonic()
        if recording.waited(since, GRACE_S / 4) < GRACE_S + min(latency_s, MOST_LATENCY_S):
            return False
        expected = recording.timeouts_before(tick)
        return not any(
            now < timer.deadline + GRACE_S and any(map(timer.is_like, expected))
            for timer in list(self.timers.values())
        )

    def _enter(self, name: str, case: str) -> Recording:
        recording = Recording(self._cassette.timings.rank(name), *self._events_of(name)[case])
        followed = self.recordings[case]
        followed[name] = recording
        for early in self.timeouts:
            if timeout := recording.timeouts_by_owner.get((early.caller, early.number)):
                recording.note([timeout.tick])
        newest = max(other.rank for other in followed.values())
        has_gone_live = self.has_timed_calls if case == MAIN else case in self._live_cases
        for other in followed.values():
            if other.rank < newest or has_gone_live:
                other.in_step = False
        return recording

    def _events_of(self, name: str) -> dict[str, tuple[list[Timing], list[Timeout]]]:
        """Return a recording's timings and time-outs by case."""
        if name not in self._events:
            _, timings, timeouts = self._cassette.timings.of_recording(name)
            events = self._events[name] = defaultdict(lambda: ([], []))
            for timing in timings:
                events[case_of(timing.caller)][0].append(timing)
            for timeout in timeouts:
                events[case_of(timeout.caller)][1].append(timeout)
        return self._events[name]


def _is_within(caller: str, ancestor: str) -> bool:
    return f"{caller}/".startswith(f"{ancestor}/")


class Waiter(Turn):
    """A call or a time-out that takes its turns on a timeline of this process."""

    def __init__(self, timeline: Timeline, caller: str) -> None:
        self.timeline = timeline
        self.caller = caller
        # The id of the child process that is waiting, if it is one.
        self.process: int | None = None
        # Its place in line, the thread that took it, and when that last asked.
        self.place: tuple[float, int, int] | None = None
        self.thread = 0
        self.seen_at = 0.0
        self._since: float | None = None

    def leave(self) -> None:
        with self.timeline.lock:
            self.is_over = True
            self.timeline.step_out(self)

    def _waiting_since(self) -> float:
        self._since = self._since or time.monotonic()
        return self._since

    def _as_it_comes(self, is_loop_idle: bool, blocks: bool) -> Verdict:
        """Take a turn after all the stored replies, and the live ones that came earlier."""
        timeline = self.timeline
        if not timeline.is_first(self, math.inf, 0, blocks=blocks):
            return "wait"
        if not (is_loop_idle and timeline.is_idle()):
            return "next"
        timeline.hand_over(self)
        return "go"

    def _as_recorded(
        self, recording: Recording, tick: int, latency_s: float, is_loop_idle: bool, blocks: bool
    ) -> Verdict:
        """Take the turn that has this tick."""
        timeline = self.timeline
        if not timeline.is_first(self, recording.rank, tick, blocks=blocks):
            return "wait"
        if not recording.is_due(tick):
            if not timeline.is_overdue(recording, self._waiting_since(), latency_s, tick):
                return "next"
            recording.in_step = False
        if not (is_loop_idle and timeline.is_idle()):
            return "next"
        self._since = None
        recording.note([tick])
        timeline.hand_over(self)
        return "go"


class Call(Waiter):
    """A call that is under way."""

    def __init__(self, timeline: Timeline, caller: str) -> None:
        super().__init__(timeline, caller)
        self.number = 0
        self.has_overlapped = bool(timeline.calls)
        if len(timeline.calls) == 1:
            next(iter(timeline.calls)).has_overlapped = True
        timeline.calls.add(self)

    def outlast(self, sleeper: Sleeper, previous: int) -> None:
        """Note that a sleep has ended, whose caller's last one ended at the tick `previous`."""
        raise NotImplementedError

    def leave(self) -> None:
        with self.timeline.lock:
            self.timeline.calls.discard(self)
            self.timeline.lent.pop(self.number, None)
            super().leave()


class LiveCall(Call):
    """A call that is being recorded."""

    def __init__(self, timeline: Timeline, caller: str) -> None:
        super().__init__(timeline, caller)
        self._asked = timeline.tick()
        self._steps: list[tuple[int, int]] = []
        self._gave_up = False
        self._after_sleep: Sleep | None = None
        # Only a task in one of these can be waiting for the reply.
        self._threads = current().threads | {threading.current_thread()}

    def outlast(self, sleeper: Sleeper, previous: int) -> None:
        # A task that polls counts once, or else a replay would take as long as the service did.
        if not self._steps and previous < self._asked and sleeper.thread in self._threads:
            self._after_sleep = sleeper.sleep
            self.has_overlapped = True

    @property
    def is_timed(self) -> bool:
        """Whether its line has to say who asked, and when."""
        is_plain = self.caller == MAIN and not (self.has_overlapped or self._gave_up)
        return self.timeline.has_timed_calls or not is_plain

    def poll(self, part: int, *, is_loop_idle: bool = True, blocks: bool = False) -> Verdict:
        timeline = self.timeline
        with timeline.lock:
            if self.is_over:
                return "go"
            # Parts of a stream with no other event between them are one step.
            if self._steps and self._steps[-1][0] == timeline.last_tick and not timeline.first():
                return "go"
            verdict: Verdict = "go"
            if not timeline.is_sequential(self):
                verdict = self._as_it_comes(is_loop_idle, blocks)
            if verdict == "go":
                self._steps.append((timeline.tick(), part))
            return verdict

    def stop(self, part: int, *, gave_up: bool) -> None:
        with self.timeline.lock:
            if not self.is_over:
                self._gave_up = gave_up
                self._steps.append((self.timeline.tick(), part))
                self.leave()

    def timing(self, repeat: int | None) -> Timing | None:
        """Return what the line of this call, which has ended, is to store."""
        timeline = self.timeline
        with timeline.lock:
            timeouts, timeline.timeouts = tuple(timeline.timeouts), []
            if not self.is_timed:
                return None
            timeline.has_timed_calls = True
            steps = tuple(self._steps) or ((timeline.tick(), HEAD),)
            return Timing(
                timeline.id,
                self.caller,
                self._asked,
                steps,
                self._gave_up,
                timeouts,
                repeat,
                self._after_sleep,
            )


class StoredCall(Call):
    """A call whose reply is handed over in its recorded turns."""

    def __init__(
        self,
        timeline: Timeline,
        caller: str,
        recording: Recording,
        timing: Timing,
        latency_s: float,
    ) -> None:
        super().__init__(timeline, caller)
        # Told which part was being waited for, if the caller was to give up and has not.
        self.on_kept: Callable[[int], None] | None = None
        self._recording = recording
        self._steps = list(reversed(timing.steps))
        self._gave_up = timing.gave_up
        self._latency_s = latency_s
        self._after_sleep = timing.after_sleep

    def outlast(self, sleeper: Sleeper, previous: int) -> None:
        if sleeper.sleep == self._after_sleep:
            self._after_sleep = None
            if wake := self.wake:
                wake()

    def poll(self, part: int, *, is_loop_idle: bool = True, blocks: bool = False) -> Verdict:
        with self.timeline.lock:
            if not self._steps or self._steps[-1][1] > part:
                return "go"
            tick = self._steps[-1][0]
            if self._awaits_sleep(blocks):
                return "wait"
            if not (self._gave_up and len(self._steps) == 1):
                return self._step(tick, part, is_loop_idle, blocks)
            since = self._waiting_since()
            if not self.timeline.is_overdue(self._recording, since, self._latency_s, tick):
                return "wait"
            self._recording.in_step = False
            self.leave()
        if self.on_kept:
            self.on_kept(part)
        return "kept"

    def leave(self) -> None:
        with self.timeline.lock:
            if self._steps:
                self._recording.note(tick for tick, _ in self._steps)
                self._steps = []
            super().leave()

    def _awaits_sleep(self, blocks: bool) -> bool:
        """Tell whether the sleep that ended before this reply came is still being slept."""
        sleeper = self._after_sleep and self.timeline.sleeps.find(self._after_sleep)
        # A blocking call in the sleeper's own event loop would never see it wake.
        if not sleeper or (blocks and sleeper.thread is threading.current_thread()):
            return False
        self.timeline.step_out(self)
        # The later events must not take this wait for a sign that the program has changed.
        self._recording.note([])
        return self._recording.in_step

    def _step(self, tick: int, part: int, is_loop_idle: bool, blocks: bool) -> Verdict:
        verdict = self._as_recorded(self._recording, tick, self._latency_s, is_loop_idle, blocks)
        if verdict != "go":
            return verdict
        self._steps.pop()
        self._after_sleep = None
        if not self._steps:
            self.leave()
        # An event that came in several chunks has several steps.
        return "next" if self._steps and self._steps[-1][1] <= part else "go"


class Timer(Waiter):
    """A time-out that the program has set. It is polled once its time is up.

    A replay has no latency, but may be slowed in other ways. So while a recording is being
    followed, a time-out runs out in its recorded turn, or else not at all.
    """

    def __init__(self, timeline: Timeline, seconds: float) -> None:
        place = timeline.roster.place(current())
        super().__init__(timeline, place.name)
        self.deadline = time.monotonic() + seconds
        self._number = place.count("time-out")
        self._ms = round(seconds * 1000, 1)
        with timeline.lock:
            timeline.timers[self.caller, self._number] = self

    def is_like(self, recorded: Timeout) -> bool:
        """Tell whether this is no longer than a recorded one. aiohttp rounds up to a second."""
        return self._ms <= recorded.ms + 1000

    def poll(self, part: int, *, is_loop_idle: bool = True, blocks: bool = False) -> Verdict:
        timeline = self.timeline
        with timeline.lock:
            for recording in timeline.followed_by(self.caller):
                if recording.is_under_way:
                    return self._follow(recording, is_loop_idle, blocks)
            verdict = self._as_it_comes(is_loop_idle, blocks)
            if verdict == "go":
                timeout = Timeout(timeline.tick(), self.caller, self._number, self._ms)
                timeline.timeouts.append(timeout)
                # It may decide what a call that is under way is good for.
                for call in timeline.calls:
                    call.has_overlapped = True
            return verdict

    def _follow(self, recording: Recording, is_loop_idle: bool, blocks: bool) -> Verdict:
        timeout = recording.timeouts_by_owner.get((self.caller, self._number))
        if timeout is None and is_loop_idle:
            timeout = self._unclaimed(recording)
        if timeout:
            return self._as_recorded(recording, timeout.tick, 0, is_loop_idle, blocks)
        self.timeline.step_out(self)
        if self.timeline.is_overdue(recording, 0, 0, math.inf):
            recording.in_step = False
        return "wait"

    def _unclaimed(self, recording: Recording) -> Timeout | None:
        """Return the next event if it is a time-out whose caller has another name today."""
        timeout = recording.next_timeout()
        if timeout is None or (timeout.caller, timeout.number) in self.timeline.timers:
            return None
        # Its own caller may be about to set it.
        has_waited = recording.waited(0, NAP_S / 4) > timeout.ms / 1000 + NAP_S
        return timeout if has_waited and self.is_like(timeout) else None
