"""Reading on a real Dask scheduler and two workers, which these tests start on loopback."""

import json
import os
import shutil
import socket
import subprocess
import sys
import time
from contextlib import contextmanager

import distributed
import pytest

from harness import Run, Settings, Untrusted, UsageError
from harness.core.documents import Unreadable
from harness.sources.cluster import Cluster, ClusterUnusable
from harness.sources.convert import Converter
from harness.sources.scanned import ocr
from tests.sources.test_ocr import PAGES, needs_tesseract, scan

pytestmark = needs_tesseract
QUESTION = "When does the gate open? [date]"
THREADS = 5  # Two such workers have more than a run would otherwise keep in flight.
LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


class Site:
    """A scheduler and its workers, with a folder and a home apart from any run's."""

    def __init__(self, folder):
        self.folder, self.workers = folder, {}
        self.scheduler = self._start("scheduler", "--port", "0")
        self.processes = [self.scheduler]

    def _start(self, program, *options):
        argv = [sys.executable, "-m", f"distributed.cli.dask_{program}", *LOOPBACK, *options]
        env = {"HOME": str(self.folder), "TMPDIR": str(self.folder), "PATH": os.environ["PATH"]}
        argv += ["--scheduler-file", "scheduler.json"]
        return subprocess.Popen(argv, cwd=self.folder, env=env, stderr=subprocess.DEVNULL)

    def add_worker(self):
        options = ["--no-nanny", "--worker-port", "0", "--nthreads", str(THREADS)]
        self.processes.append(process := self._start("worker", *options))
        self.workers[process.pid] = process

    @property
    def address(self):
        return json.loads((self.folder / "scheduler.json").read_text())["address"]


@contextmanager
def started(folder, workers):
    site = Site(folder)
    try:
        for _ in range(workers):
            site.add_worker()
        file = str(folder / "scheduler.json")
        with distributed.Client(scheduler_file=file, set_as_default=False) as site.client:
            site.client.wait_for_workers(workers, 120)
            yield site
    finally:
        for process in site.processes:
            process.kill()
            process.wait()


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    with started(tmp_path_factory.mktemp("cluster"), workers=2) as site:
        yield site


@pytest.fixture
def site(shared):
    shared.client.wait_for_workers(2, 120)
    return shared


@pytest.fixture
def cluster(site):
    with Cluster(site.address, "eng") as joined:
        yield joined


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr("harness.sources.cluster.PATIENCE", 1.0)


@pytest.fixture
def nobody():
    """The address of a port that is ours, and on which nothing listens."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"tcp://127.0.0.1:{held.getsockname()[1]}"


@pytest.fixture
def notice(project):
    (project / "notice.pdf").write_bytes(scan("PDF", *PAGES))
    return ["notice.pdf"]


@contextmanager
def altered(site, change, undo):
    """Run a statement on one of the workers, and give that worker's address."""
    worker = min(site.client.nthreads())
    site.client.run(exec, change, {}, workers=[worker])
    try:
        yield worker
    finally:
        site.client.run(exec, undo, {}, workers=[worker])


@contextmanager
def stand_in_for_tesseract(site, folder, script):
    """Have the workers run a shell script before each recognition."""
    program = folder / "tesseract"
    real = shutil.which("tesseract")
    program.write_text(f'#!/bin/sh\nif [ "$1" = stdin ]; then {script}; fi\nexec {real} "$@"\n')
    program.chmod(0o755)
    # Reading processes keep the PATH that they started with.
    change = "import os; os.environ['PATH'] = {!r}; from harness.sources import cluster\n"
    change += "cluster._process_for.cache_clear()"
    site.client.run(exec, change.format(f"{folder}:{os.environ['PATH']}"), {})
    try:
        yield
    finally:
        site.client.run(exec, change.format(os.environ["PATH"]), {})


def held(name):
    """A program that leaves a file each time it starts, and ends once there is a file `go`."""
    return (
        f"import os, time; open(f'{name}.started.{{time.time_ns()}}', 'w').close()\n"
        f"while not os.path.exists('{name.with_name('go')}'): time.sleep(0.05)\n"
    )


def research(sources, address, **settings):
    return Run.research(QUESTION, sources, settings=Settings(cluster=address, **settings))


def test_the_command_reads_a_scan_there_with_no_tesseract_here(site, notice, cockpit):
    bare = os.environ | {"PATH": ""}
    done = cockpit("run", QUESTION, *notice, "--no-ui", "--cluster", site.address, env=bare)
    assert (done.returncode, done.stderr) == (0, "")
    assert "2014-05-20 (by OCR)" in cockpit("table").stdout
    with Run.open() as run:
        [row] = [row for row in run.audit() if row.tool == "convert"]
    assert row.effects == [{"kind": "call", "method": "SEND", "url": site.address}]
    assert (row.rules, row.granted, row.decided_by) == (["network_write"], True, "--cluster")


async def test_bytes_that_are_on_no_disk_read_as_they_do_here(
    cluster, convert, tmp_path, monkeypatch
):
    data = scan("PDF", *PAGES) + b"\n%" + b"padding " * 40_000  # Enough to be sent only once.
    here = await convert("scan.pdf", data)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "empty"))
    monkeypatch.setattr(ocr, "is_installed", lambda: False)
    there = await Converter({}, tmp_path, cluster, "eng", cluster.slots).convert("scan.pdf", data)
    assert there == here and PAGES[2] in there.text


@pytest.mark.parametrize("layout", ["pages", "files", "survey"])
def test_every_thread_of_the_cluster_reads_at_once(site, project, tmp_path, until, layout):
    lines = [f"{PAGES[0]} {number}" for number in range(2 * THREADS)]
    if layout == "pages":
        padding = b"\n%" + b"padding " * 40_000
        (project / "all.pdf").write_bytes(scan("PDF", *lines) + padding)
    else:
        for number, line in enumerate(lines):
            (project / f"{number}.png").write_bytes(scan("PNG", line))
    hold = f"touch {tmp_path}/held.$$; until [ -e {tmp_path}/go ]; do sleep 0.2; done; exit 1"
    order = "relevance" if layout == "survey" else "given"
    run = research(["."], site.address, order=order)
    with stand_in_for_tesseract(site, tmp_path, hold), run:
        try:
            run.start()
            until(lambda: len(list(tmp_path.glob("held.*"))) == len(lines))
        finally:
            (tmp_path / "go").touch()
        run.wait()


def test_a_large_file_is_sent_once_for_all_the_calls_in_flight(site, cluster, tmp_path, until):
    large = held(tmp_path / "call").encode() + b"#" * 300_000
    calls = [cluster.submit(exec, large, {}) for _ in range(3)]
    try:
        until(lambda: len(list(tmp_path.glob("call.started.*"))) == 3)
        copies = [key for key in site.client.who_has() if key.startswith("bytes")]
    finally:
        (tmp_path / "go").touch()
    assert [call.result() for call in calls] == [None] * 3
    assert len(copies) == 1


def test_leaving_waits_for_no_call_in_flight(cluster, tmp_path, until):
    call = cluster.submit(exec, held(tmp_path / "call"), {})
    until(lambda: list(tmp_path.glob("call.started.*")))
    cluster.shutdown(cancel_futures=True)
    (tmp_path / "go").touch()
    assert isinstance(call.exception(), ClusterUnusable)


def test_a_crash_fails_that_call_alone_and_no_worker(site, cluster):
    before = site.client.run(os.getpid)
    crash, other = cluster.submit(os.abort), cluster.submit(abs, -1)
    with pytest.raises(Unreadable, match="it crashed its reader"):
        crash.result()
    assert other.result() == cluster.submit(abs, -1).result() == 1
    assert site.client.run(os.getpid) == before


def test_a_hang_fails_that_call_alone(site, cluster):
    with Cluster(site.address, "eng", seconds=0.5) as hasty:
        hang, other = hasty.submit(time.sleep, 600), cluster.submit(abs, -1)
        with pytest.raises(Unreadable, match=r"took more than 0\.5 s"):
            hang.result()
        assert other.result() == 1
        assert hasty.serves(site.address, "eng")


def test_a_damaged_file_fails_alone(site, notice, project):
    (project / "damaged.pdf").write_bytes(b"%PDF-1.7\nnothing more")
    with research([*notice, "damaged.pdf"], site.address) as run:
        counts = run.start().wait().counts
    assert (counts["done"], counts["failed"]) == (1, 1)


OLDER = "from harness.sources import cache; cache.READER_VERSION -= 1"
NO_PATH = "import os; os.environ['PATH'] = ''"
UNINSTALL = "import sys; sys.kept = sys.modules[{0!r}]; sys.modules[{0!r}] = None"
UNINSTALL = UNINSTALL.format(Cluster.__module__)
REINSTALL = f"import sys; sys.modules[{Cluster.__module__!r}] = sys.kept"
UNFIT = [
    (OLDER, OLDER.replace("-=", "+="), "of the cockpit's readers, and this run has version"),
    (NO_PATH, f"import os; os.environ['PATH'] = {os.environ['PATH']!r}", "it has no tesseract"),
    (UNINSTALL, REINSTALL, "harness.sources.cluster"),
]


@pytest.mark.parametrize("change, undo, named", UNFIT, ids=["version", "tesseract", "cockpit"])
def test_an_unfit_worker_is_named_and_the_run_goes_on_once_it_is_mended(
    site, notice, change, undo, named
):
    with research(notice, site.address) as run:
        with altered(site, change, undo) as worker:
            ended = run.start().wait()
        assert (ended.status, ended.counts["failed"]) == ("blocked", 0)
        assert f"worker {worker}" in ended.reason and named in ended.reason
        assert run.start().wait().counts["done"] == 1


def test_a_worker_that_is_unfit_only_later_reads_nothing(site, cluster):
    forget = "\nfrom harness.sources import cluster; cluster._check.cache_clear()"
    with altered(site, OLDER + forget, UNFIT[0][1]) as worker:
        with pytest.raises(ClusterUnusable, match=f"worker {worker} cannot read: it has version"):
            list(cluster.map(time.sleep, [0.1] * cluster.slots))
        assert not cluster.serves(site.address, "eng")


def test_a_scheduler_without_the_cockpit_is_named(site, cluster):
    site.client.run_on_scheduler(exec, f"import {Cluster.__module__}; {UNINSTALL}", {})
    try:
        with pytest.raises(ClusterUnusable, match="its scheduler needs this version"):
            cluster.submit(abs, -1).result()
    finally:
        site.client.run_on_scheduler(exec, REINSTALL, {})


def test_a_language_that_the_workers_lack_is_named(site):
    with pytest.raises(ClusterUnusable, match="its tesseract has no language 'xx'"):
        Cluster(site.address, "eng+xx")


@pytest.mark.parametrize("order", ["given", "relevance"])
def test_a_missing_scheduler_is_named_and_the_run_can_do_without(nobody, notice, impatient, order):
    with research(notice, nobody, order=order) as run:
        ended = run.start().wait()
        assert (ended.status, ended.counts["failed"]) == ("blocked", 0)
        assert ended.reason == f"the cluster at {nobody}: no Dask scheduler answers there"
        run.configure(cluster="")
        assert run.start().wait().counts["done"] == 1


def test_an_instruction_that_needs_the_cluster_waits_for_it(nobody, notice, impatient):
    with research(notice, nobody) as run:
        run.steer("only text:ferry")
        ended = run.start().wait()
        assert ended.status == "blocked" and "no Dask scheduler" in ended.reason
        run.configure(cluster="")
        assert run.start().wait().counts["done"] == 1


def test_a_copied_run_shows_its_cluster_before_it_sends_anything(
    nobody, notice, project, monkeypatch
):
    research(notice, nobody).close()
    monkeypatch.chdir(shutil.copytree(project, project.with_name("copy")))
    with Run.open() as run, pytest.raises(Untrusted) as refusal:
        run.start()
    assert refusal.value.concerns == [f"cluster that is sent the documents: {nobody}"]


@pytest.mark.parametrize("address", ["127.0.0.1:1", "tcp://127.0.0.1", "tcp://127.0.0.1:70000"])
def test_an_address_of_another_form_is_refused(notice, address):
    with pytest.raises(UsageError, match="--cluster takes tcp://HOST:PORT"):
        research(notice, address)


def test_a_missing_extra_is_named(nobody, notice, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(UsageError, match=r"pip install '\.\[cluster\]'"):
        research(notice, nobody)


# These take the cluster apart, so they come last.


def test_a_scan_is_read_whole_though_a_worker_dies(site, project, tmp_path, until):
    lines = [f"The ferry leaves on day {number}." for number in range(2 * THREADS)]
    (project / "all.pdf").write_bytes(scan("PDF", *lines) + b"\n%" + b"padding " * 40_000)
    hold = f"touch {tmp_path}/held.$$; until [ -e {tmp_path}/go ]; do sleep 0.2; done"
    with stand_in_for_tesseract(site, tmp_path, hold), research(["."], site.address) as run:
        try:
            run.start()
            until(lambda: len(list(tmp_path.glob("held.*"))) == len(lines))
            _, dying = site.workers.popitem()
            dying.kill()
            until(lambda: len(site.client.nthreads()) == 1)
        finally:
            (tmp_path / "go").touch()
        assert run.wait().counts["done"] == 1
        assert "Partial" not in run.report()
    site.add_worker()


def test_a_death_costs_only_the_calls_in_flight_and_the_clusters_end_is_named(
    site, cluster, tmp_path, monkeypatch, until
):
    first, second = site.workers.values()
    calls = [cluster.submit(exec, held(tmp_path / str(n)), {}) for n in range(2 * THREADS)]
    until(lambda: len(list(tmp_path.glob("*.started.*"))) == len(calls))
    first.kill()
    until(lambda: len(site.client.nthreads()) == 1)
    (tmp_path / "go").touch()
    assert [call.result() for call in calls] == [None] * len(calls)
    assert len(list(tmp_path.glob("*.started.*"))) == len(calls) + THREADS

    site.client.run_on_scheduler(
        lambda dask_scheduler: setattr(dask_scheduler, "allowed_failures", 0)
    )
    (tmp_path / "go").unlink()
    with Cluster(site.address, "eng") as other:
        doomed = cluster.submit(exec, held(tmp_path / "doomed"), {})
        until(lambda: list(tmp_path.glob("doomed.*")))
        second.kill()
        with pytest.raises(Unreadable, match="every worker that it was given to died"):
            doomed.result()

        monkeypatch.setattr("harness.sources.cluster.PATIENCE", 1.0)
        with pytest.raises(ClusterUnusable, match="it has no workers"):
            cluster.submit(abs, -1).result()

        waiting = other.submit(abs, -1)
        site.client.close()
        site.scheduler.kill()
        with pytest.raises(ClusterUnusable, match="its scheduler no longer answers"):
            waiting.result()
