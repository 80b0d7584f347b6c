"""Replays a Perfetto trace by the rules of its importer, and fails where that would complain."""

import os
from collections import Counter, defaultdict
from pathlib import Path

from harness import TOP
from readers import decode_protobuf

# With PERFETTO_SCHEMA=.../protos/perfetto/trace/perfetto_trace.proto, upstream's is used.
UPSTREAM = os.environ.get("PERFETTO_SCHEMA")
SCHEMA = Path(UPSTREAM or TOP / "src/formats/perfetto.proto")
MESSAGE = "perfetto.protos.Trace" if UPSTREAM else "perfetto.Trace"


def one(message, key, default=None):
    (value,) = message[key] or [default]
    return value


class Trace:
    def __init__(self, path):
        self.interned = defaultdict(dict)
        self.tracks = {}
        self.samples = []  # of (tid, frames outermost first)
        self.slices = []  # of (kind, tid, name, duration, arguments, frames)
        self.counters = defaultdict(list)
        self.state_ns = Counter()  # by (tid, state)
        self.wakers = Counter()  # by (tid, its waker's)
        self._states, self._on_cpu, self._open = {}, defaultdict(int), defaultdict(list)

        packets = decode_protobuf(SCHEMA, MESSAGE, path)["packet"]
        assert packets[0]["sequence_flags"] == [1], "interned data would be dropped"
        timed = [step for packet in packets for step in self._tokenize(packet)]
        for time, parse, *arguments in sorted(timed, key=lambda step: step[0]):
            parse(time, *arguments)
        assert not any(self._open.values()) and not any(self._on_cpu.values())

    def thread_names(self):
        threads = [thread for track in self.tracks.values() for thread in track["thread"]]
        return {one(thread, "tid"): one(thread, "thread_name").decode() for thread in threads}

    def _tokenize(self, packet):
        assert not any(key.isdigit() for key in packet), "unknown field"
        assert one(packet, "trusted_packet_sequence_id")
        for kind, entries in one(packet, "interned_data", {}).items():
            for entry in entries:
                assert self.interned[kind].setdefault(one(entry, "iid"), entry) is entry
        for track in packet["track_descriptor"]:
            assert all(parent in self.tracks for parent in track["parent_uuid"])
            self.tracks[one(track, "uuid")] = track
        for bundle in packet["ftrace_events"]:
            for event in bundle["event"]:
                yield one(event, "timestamp"), self._schedule, one(bundle, "cpu"), event
        for sample in packet["perf_sample"]:
            self.samples.append((one(sample, "tid"), self._frames(sample)))
        for event in packet["track_event"]:
            yield one(packet, "timestamp"), self._track, self.tracks[
                one(event, "track_uuid")
            ], event

    def _text(self, kind, iid):
        entry = self.interned[kind][iid] if iid else {"str": [b""]}
        return (entry["str"] or entry["name"])[0].decode()

    def _frames(self, owner):
        stacks = [self.interned["callstacks"][iid] for iid in owner["callstack_iid"]]
        frames = [self.interned["frames"][iid] for stack in stacks for iid in stack["frame_ids"]]
        assert all(one(frame, "mapping_id") in self.interned["mappings"] for frame in frames)
        return [self._text("function_names", one(frame, "function_name_id")) for frame in frames]

    def _enter(self, time, tid, state):
        before, since = self._states.get(tid, (None, time))
        self.state_ns[tid, before] += time - since
        self._states[tid] = (state, time)

    def _schedule(self, time, cpu, event):
        for switch in event["sched_switch"]:
            leaving, coming = one(switch, "prev_pid", 0), one(switch, "next_pid", 0)
            assert leaving == self._on_cpu[cpu], "mismatched_sched_switch_tids"
            self._on_cpu[cpu] = coming
            after = {0: "runnable", 1: "blocked", 16: "dead"}[one(switch, "prev_state", 0)]
            self._enter(time, leaving, after)
            self._enter(time, coming, "running")
        for waking in event["sched_waking"]:
            tid = one(waking, "pid")
            if self._states.get(tid, ("blocked",))[0] == "blocked":
                self._enter(time, tid, "runnable")
                self.wakers[tid, one(event, "pid")] += 1

    def _track(self, time, track, event):
        kind, opened = one(event, "type"), self._open[one(track, "uuid")]
        if kind == "TYPE_COUNTER":
            assert track["counter"]
            self.counters[one(track, "name").decode()].append(one(event, "counter_value"))
            return
        if kind != "TYPE_SLICE_END":
            opened.append((time, event))
        if kind != "TYPE_SLICE_BEGIN":
            self._add_slice(track, time, *opened.pop())

    def _add_slice(self, track, end, start, event):
        arguments = {}
        for argument in event["debug_annotations"]:
            text = self._text("debug_annotation_string_values", one(argument, "string_value_iid"))
            name = self._text("debug_annotation_names", one(argument, "name_iid"))
            arguments[name] = one(argument, "int_value", text)
        parent = self.tracks.get(one(track, "parent_uuid"))
        tid = parent and one(one(parent, "thread"), "tid")
        name = self._text("event_names", one(event, "name_iid"))
        kind = one(track, "name").decode()
        self.slices.append((kind, tid, name, end - start, arguments, self._frames(event)))
