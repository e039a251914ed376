"""What was recorded stays readable, whatever befalls a writer or the disk."""

import errno
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import reference

import unmean

LINUX = pytest.mark.skipif(sys.platform != "linux", reason="needs its devices and limits")


@pytest.fixture
def path(tmp_path):
    return tmp_path / "run.jsonl"


def rounds_in(path):
    transcript = unmean.read_transcript(path)
    assert not transcript.warnings
    return [message.round for message in transcript.messages]


def test_recording_goes_on_wherever_a_killed_writer_left_off(path):
    with unmean.Recorder(path, features=["a}", "b"]) as recorder:
        for number in range(2):
            recorder.record(number, party="}", sums=[[1, 2]])
    whole = path.read_bytes()
    ends = [place for place, byte in enumerate(whole) if byte == ord("\n")]
    for cut in range(len(whole)):
        path.write_bytes(whole[:cut])
        with unmean.Recorder(path, append=True, features=["a}", "b"]) as recorder:
            recorder.record(9, sums=[[1, 2]])
        assert rounds_in(path) == [*range(sum(cut >= end for end in ends[1:])), 9]


@pytest.mark.parametrize("content", [b"my notes", b"a,b\n1,2\n", b"\x1f\x8b\x08"])
def test_a_file_that_is_no_transcript_is_left_as_it_is(path, content):
    path.write_bytes(content)
    with pytest.raises(unmean.InputError, match="cannot be continued"):
        unmean.Recorder(path, append=True)
    assert path.read_bytes() == content


@LINUX
def test_a_write_that_fails_halfway_leaves_no_trace(path):
    import resource

    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    with unmean.Recorder(path) as recorder:
        recorder.record(0, counts=[1])
        resource.setrlimit(resource.RLIMIT_FSIZE, (path.stat().st_size + 20, before[1]))
        try:
            with pytest.raises(unmean.InputError, match=os.strerror(errno.EFBIG)):
                recorder.record(1, sums=np.ones((1, 50)))
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, before)
        assert rounds_in(path) == [0]
        recorder.record(1, sums=np.ones((1, 3)))
    assert rounds_in(path) == [0, 1]


def test_two_writers_cannot_disagree(path):
    with unmean.Recorder(path, append=True) as one, unmean.Recorder(path, append=True) as other:
        one.record(0, party="a", sums=[[1, 2]])
        with pytest.raises(unmean.InputError, match="3 features a row, expected 2"):
            other.record(0, party="b", sums=[[1, 2, 3]])
        with pytest.raises(unmean.InputError, match="differs from what was recorded"):
            other.record(0, party="a", sums=[[1, 3]])
        other.record(0, party="b", sums=[[1, 3]])
    assert rounds_in(path) == [0, 0]


def test_processes_that_record_at_once_lose_no_line(path):
    code = (
        "import sys, unmean; recorder = unmean.Recorder(sys.argv[1], append=True)\n"
        "for t in range(30): recorder.record(t, party=sys.argv[2], sums=[[t] * 3000])"
    )
    writers = [subprocess.Popen([sys.executable, "-c", code, path, name]) for name in "abc"]
    assert [writer.wait() for writer in writers] == [0] * 3
    assert sorted(rounds_in(path)) == sorted([*range(30)] * 3)


@LINUX
def test_an_output_that_cannot_be_written_is_refused_before_the_work(run):
    done = run("audit", "nothing.csv", "-k", 3, "--json", "/proc/f.json")
    assert done.returncode == 2 and done.stderr.startswith("Error: Cannot write /proc/f.json")


@LINUX
@pytest.mark.slow
def test_a_full_disk_under_standard_output_is_one_line():
    with Path("/dev/full").open("w") as full:
        command = [sys.executable, "-m", "unmean", "simulate", "iris", "-k3", "-o", "-"]
        done = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True, check=False)
    assert done.returncode == 2
    assert reference.without_progress(done.stderr) == [
        "Error: Cannot write the output: No space left on device."
    ]
