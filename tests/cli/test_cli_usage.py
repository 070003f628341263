"""Flags, exit statuses, and what goes to which stream."""

import json
import os
import pty
import re
import termios
import time
from pathlib import Path

import pytest

from cli_arrays import assert_holds, names, noise, write_v2
from cli_jobs import make_job
from cli_process import error_of, refused, run, started, stats


def test_version_is_the_projects():
    project = (Path(__file__).resolve().parents[2] / "CMakeLists.txt").read_text()
    version = re.search(r"project\(headrace VERSION (\S+)", project)[1]
    assert run("--version").stdout == f"headrace {version}\n"


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        ("", "copy"),
        ("copy a.zarr", "DST"),
        ("copy a.zarr ''", "DST"),
        ("copy a.zarr b.zarr c.zarr", "--concat"),
        ("copy a.zarr b.zarr --chunks", "--chunks"),
        ("copy a.zarr b.zarr --chunks 8;8", "8;8"),
        ("copy a.zarr b.zarr --chunks 8,8", "chunks"),
        ("copy a.zarr b.zarr --chunks 0,8,8", "chunks"),
        ("copy a.zarr b.zarr --chunks 8,8,8 --chunks 4,4,4", "--chunks"),
        ("copy a.zarr b.zarr --codec rot13", "rot13"),
        ("copy a.zarr b.zarr --codec gzip:99", "99"),
        ("copy a.zarr b.zarr --format zarr9", "zarr9"),
        ("copy a.zarr b.zarr --select 1:x", "--select"),
        ("copy a.zarr b.zarr --at here", "--at"),
        ("copy a.zarr b.zarr --memory lots", "lots"),
        ("copy a.zarr b.zarr --memory 0", "memory"),
        ("copy a.zarr b.zarr --threads 0", "threads"),
        ("copy a.zarr b.zarr --threads many", "--threads"),
        ("copy a.zarr b.zarr --log loud", "loud"),
        ("copy a.zarr b.zarr --src-option anon", "KEY=VALUE"),
        ("verify", "PATH"),
        ("verify a.zarr --dst-option anon=true", "OTHER"),
        ("info a.zarr --overwrite", "--overwrite"),
    ],
)
def test_wrong_usage_has_status_2_and_names_the_mistake(values, arguments, named):
    assert named in refused(arguments, 2)


@pytest.mark.parametrize(
    ("arguments", "meant"),
    [
        ("cpoy a.zarr b.zarr --chunks 8,8,8", "copy"),
        ("verfiy a.zarr", "verify"),
        ("INFO a.zarr", "info"),
        ("help", "--help"),
        ("help copy", "--help"),
        ("--verison", "--version"),
        ("copy a.zarr b.zarr --chunk 8,8,8", "--chunks"),
        ("copy a.zarr b.zarr --shard=8,8,8", "--shards"),
        ("copy --overwite a.zarr", "--overwrite"),
        ("copy a.zarr b.zarr -memory 1g", "--memory"),
        ("copy a.zarr b.zarr --mem 1g", "--memory"),
        ("copy a.zarr b.zarr --dry_run", "--dry-run"),
        ("copy a.zarr b.zarr --pyramids 2 --labels", "--pyramid"),
        ("info a.zarr --jsno", "--json"),
        ("preview a.zarr a.png --projection max", "--project"),
        ("stream b.zarr --frames 8,8 --dtype u2", "--frame"),
        ("resave a.zarr b.zarr --overwrite", "--output-overwrite"),
        ("copy a.zarr b.zarr --codec zsdt:3", "zstd"),
        ("copy a.zarr b.zarr --codec blosc_lz4", "blosc-lz4"),
        ("copy a.zarr b.zarr --codec blosc-zst:5", "blosc-zstd"),
        ("copy a.zarr b.zarr --codec gizp", "gzip"),
        ("copy a.zarr b.zarr --codec non", "none"),
        ("info s3://bucket/a.zarr --src-option annon=true", "anon"),
    ],
)
def test_a_mistyped_word_gets_a_suggestion(values, arguments, meant):
    assert f"Did you mean '{meant}'?" in refused(arguments, 2)


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ("convert a.zarr b.zarr", "there is no command 'convert'"),
        ("--memory 1g copy a.zarr b.zarr", "name a command before '--memory'"),
        ("copy a.zarr b.zarr --frobnicate", "copy has no flag '--frobnicate'"),
        ("copy a.zarr b.zarr -x", "copy has no flag '-x'"),
        ("copy a.zarr b.zarr --codec rot13", "no such codec"),
    ],
)
def test_a_word_that_is_like_no_other_gets_none(values, arguments, said):
    error = refused(arguments, 2)
    assert said in error and "Did you mean" not in error


@pytest.mark.parametrize("flag", ["--dst-option ", "--dst-opton token=", "--dst-opton=token="])
def test_a_malformed_storage_option_is_not_repeated_since_it_may_be_a_secret(values, flag):
    assert "hunter2" not in refused(f"copy a.zarr b.zarr {flag}hunter2", 2)


@pytest.mark.parametrize("arguments", [["info", "x\x1b[2J\n.zarr"], ["info", "a", "--x\x1b[2J\n"]])
def test_errors_cannot_drive_the_terminal(arguments):
    result = run(arguments, None)
    assert r"x\x1b[2J\x0a" in error_of(result)
    assert result.stderr.count("\n") == 1


def test_odd_paths_work():
    values = noise((4, 4))
    write_v2("-é 1,[2]%41.zarr", values, (2, 2))
    run(["copy", "--", "-é 1,[2]%41.zarr", "[a,b]"])
    assert_holds("[a,b]", values)


def test_a_copy_ends_with_a_summary_on_stderr(values):
    result = run("copy a.zarr b.zarr --chunks 10,50,70")
    assert result.stdout == ""
    summary = r"copied 137 KiB in .*: wrote .* in 2 objects; peak memory [\d.]+ MiB"
    assert re.fullmatch(summary, result.stderr.splitlines()[-1])


def test_quiet_prints_nothing(values):
    for arguments in ("copy a.zarr b.zarr --quiet", "verify a.zarr b.zarr --quiet"):
        result = run(arguments)
        assert result.stdout + result.stderr == ""


def test_warnings_outlast_quiet_but_not_log_error():
    job = make_job("spill")
    # Zarr v2 has no shards to keep.
    run(job.command)
    warned = run("copy b.zarr c.zarr --format zarr2 --quiet").stderr
    assert warned.startswith("headrace: warning: ")
    assert run("copy b.zarr d.zarr --format zarr2 --quiet --log error").stderr == ""


@pytest.mark.parametrize("columns", [30, 100])
def test_a_terminal_gets_a_bar_that_fits_and_is_erased(values, columns):
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (24, columns))
    shown = b""
    with started("copy a.zarr b.zarr", stderr=theirs) as process:
        while b"\n" not in shown:
            shown += os.read(ours, 4096)
        assert process.finish().returncode == 0
    os.close(ours)
    os.close(theirs)
    *drawn, erased, summary = shown.decode().strip("\r\n").split("\r")
    assert max(map(len, drawn)) < columns
    assert "100% of 137 KiB" in drawn[-1]
    assert ("[####" in drawn[-1] and "memory" in drawn[-1]) == (columns == 100)
    assert erased.isspace() and len(drawn[-1].rstrip()) <= len(erased) < columns
    assert summary.startswith("copied")


def test_a_log_gets_plain_lines_of_progress():
    job = make_job("new")
    with job.frozen_midway() as process:
        time.sleep(2.1)  # The first line is due after two seconds.
        log = process.finish().stderr
    assert "\r" not in log
    assert re.search(r"^copying: \d+% of 6.75 MiB, .*/s, .* left, memory .*MiB$", log, re.MULTILINE)


def test_stats_on_stdout_are_all_that_is_there(values):
    found = stats("copy a.zarr b.zarr --chunks 10,50,70")
    written = sum(path.stat().st_size for path in Path("b.zarr/c").glob("*/*/*"))
    assert (found["objects_written"], found["bytes_written"]) == (2, written)
    assert (found["objects_skipped"], found["retries"]) == (0, 0)
    assert found["bytes_read"] >= sum(path.stat().st_size for path in Path("a.zarr").glob("[0-9]*"))
    assert found["bytes_decoded"] >= values.nbytes
    assert found["read_requests"] >= 120
    assert found["seconds"] > 0
    assert found["peak_memory"] > 1 << 20


def test_stats_replace_what_the_file_held(values):
    Path("stats.json").write_text("x" * 10_000)
    assert run("verify a.zarr --stats stats.json").stdout == ""
    assert json.loads(Path("stats.json").read_text())["bytes_decoded"] >= values.nbytes


def test_stats_reach_a_named_pipe(values):
    os.mkfifo("pipe")
    with started("verify a.zarr --stats pipe") as process:
        assert json.loads(Path("pipe").read_text())["bytes_read"] > 0
        assert process.finish().returncode == 0


@pytest.mark.parametrize("path", ["missing/stats.json", "a.zarr"])
def test_an_unwritable_stats_file_is_refused_before_the_work(values, path):
    assert path in refused(f"copy a.zarr b.zarr --stats {path}")


def test_a_refused_job_leaves_the_stats_file_alone():
    Path("old.json").write_text("{}")
    refused("copy missing.zarr b.zarr --stats old.json")
    refused("copy missing.zarr b.zarr --stats new.json")


def test_output_that_does_not_arrive_is_a_failure(values):
    with open("/dev/full", "w") as full:
        assert "stdout" in run("info a.zarr", 1, stdout=full).stderr


def test_a_stderr_that_nobody_reads_does_not_end_a_copy(values):
    reader, writer = os.pipe()
    os.close(reader)
    run("copy a.zarr b.zarr --log debug", stderr=writer)
    os.close(writer)
    assert_holds("b.zarr", values)


def test_a_dry_run_prints_the_plan_and_writes_nothing(values):
    before = names(".")
    arguments = "copy a.zarr b.zarr --chunks 5,25,35 --shards 10,50,70 --dry-run"
    plan = run(arguments).stdout
    for words in ("(5, 25, 35)", "(10, 50, 70)", "memory", "objects", "requests", "scratch"):
        assert words in plan
    assert stats(arguments)["objects_written"] == 0
    assert names(".") == before
