"""Starts Python processes by forking a server that has already imported the product.

Imports take most of a short command's time. `Popen` here stands in for subprocess's, in the tests
and in each fork, so a command's own loop and document workers are forks too. A fork is a real
process, with the arguments, environment, folder, streams, signals and exit code of a fresh one.
Whatever a fork could not do faithfully is started afresh: see `_can_fork`.
"""

import atexit
import fcntl
import io
import os
import pickle
import re
import select
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import types
from contextlib import contextmanager, suppress
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

from tests.preloaded import preload

Fresh = subprocess.Popen
_ANTHROPIC = ["anthropic.resources.beta.messages", "pydantic_ai.models.anthropic"]
_READ_AT_START = re.compile(r"PYTHON|LANG|LC_|TZ$|LD_|SSL_")  # These come too late for a fork.


class Server(NamedTuple):
    address: str
    settings: dict  # Those of its environment's variables that are read at start.


class Request(NamedTuple):
    argv: list
    env: dict
    cwd: str
    umask: int
    descriptors: list  # The number that each descriptor sent with the request is to have.
    new_session: bool


@contextmanager
def serving():
    """A server, which imports the product at its first request, and ends with this process."""
    with tempfile.TemporaryDirectory() as folder, socket.socket(socket.AF_UNIX) as listener:
        listener.bind(f"{folder}/forks")
        listener.listen()
        argv = [sys.executable, "-m", __name__, str(listener.fileno())]
        repo = Path(__file__).parent.parent
        with Fresh(argv, stdin=subprocess.PIPE, pass_fds=[listener.fileno()], cwd=repo):
            listener.close()
            yield Server(f"{folder}/forks", _settings(os.environ))


class Popen(Fresh):
    """Forks from `server` where it can, and otherwise does just what subprocess's does."""

    server = None
    _news = None  # A connection on which the server sends the fork's pid, then its exit code.

    def _execute_child(self, *arguments):
        args, _, preexec_fn, _, pass_fds, cwd, env, _, _, shell, *rest = arguments
        pipes, new_session = rest[:6], rest[11]
        given = (pipes[0], pipes[3], pipes[5])
        descriptors = {number: number if fd == -1 else fd for number, fd in enumerate(given)}
        descriptors |= {fd: fd for fd in pass_fds}
        env = dict(os.environ if env is None else env)
        if shell or preexec_fn or not _can_fork(args, env, descriptors.values()):
            super()._execute_child(*arguments)
            return

        sys.audit("subprocess.Popen", args[0], args, cwd, env)
        argv, folder = list(map(os.fspath, args)), os.path.abspath(cwd or ".")
        request = Request(argv, env, folder, _umask(), list(descriptors), new_session)
        self._news = socket.socket(socket.AF_UNIX)
        self._news.connect(self.server.address)
        socket.send_fds(self._news, [b"!"], list(descriptors.values()))
        self._news.sendall(pickle.dumps(tuple(request)))
        self.pid = self._receive()
        self._close_pipe_fds(*pipes)

    def poll(self):
        if not self._news:
            return super().poll()
        with suppress(subprocess.TimeoutExpired):
            return self.wait(0)

    def wait(self, timeout=None):
        if not self._news:
            return super().wait(timeout)
        if self.returncode is None:
            ended = select.poll()
            ended.register(self._news, select.POLLIN)
            if not ended.poll(None if timeout is None else max(timeout, 0) * 1000):
                raise subprocess.TimeoutExpired(self.args, timeout)
            with self._waitpid_lock:
                if self.returncode is None:
                    self.returncode = self._receive()
        return self.returncode

    def __del__(self):
        if self._news:
            self._news.close()
        super().__del__()

    def _receive(self):
        number = self._news.recv(4, socket.MSG_WAITALL)
        assert number, "the fork server has ended"
        return int.from_bytes(number, signed=True)


def _can_fork(args, env, descriptors):
    """Whether this is Python running the product or a `-c` program, away from any terminal."""
    if not Popen.server or not isinstance(args, list | tuple) or args[0] != sys.executable:
        return False
    if _settings(env) != Popen.server.settings or any(map(os.isatty, descriptors)):
        return False
    if sys._getframe(3).f_globals["__name__"].startswith("asyncio"):
        return False  # It waits for the pid itself, which only a parent can do.
    command = " ".join(map(str, args[1:]))
    if "sys.modules" in command:
        return False  # It is about what gets imported.
    return bool(re.match(r"(-P )?(-c |-m (cockpit|harness)\b)", command))


def _settings(env):
    return {name: value for name, value in env.items() if _READ_AT_START.match(name)}


def _umask():
    os.umask(mask := os.umask(0o077))
    return mask


def _send(connection, number):
    with suppress(OSError):  # Whoever started the process need not wait for it.
        connection.sendall(number.to_bytes(4, signed=True))


def _serve(listener):
    """Fork for each request until standard input closes. Only a fork returns, with its request."""
    waiting = {}
    woken, wake = socket.socketpair()
    wake.setblocking(False)
    signal.set_wakeup_fd(wake.fileno())
    signal.signal(signal.SIGCHLD, lambda *_: None)
    while sys.stdin not in (ready := select.select([sys.stdin, woken, listener], [], [])[0]):
        if woken in ready:
            woken.recv(4096)
            _report_exits(waiting)
            continue
        connection, _ = listener.accept()
        try:
            _, received, _, _ = socket.recv_fds(connection, 1, 16)
            with connection.makefile("rb") as sent:
                request = Request(*pickle.load(sent))
        except (OSError, EOFError, pickle.UnpicklingError):  # It was killed while it asked.
            connection.close()
            continue
        if (pid := os.fork()) == 0:
            signal.set_wakeup_fd(-1)
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            if request.new_session:
                os.setsid()
            _send(connection, os.getpid())
            for each in (listener, woken, wake, connection, *waiting.values()):
                each.close()
            return request, received
        waiting[pid] = connection
        for descriptor in received:
            os.close(descriptor)
    os._exit(0)


def _report_exits(waiting):
    for pid in list(waiting):
        ended, status = os.waitpid(pid, os.WNOHANG)
        if ended:
            with waiting.pop(pid) as connection:
                _send(connection, os.waitstatus_to_exitcode(status))


def _take_on(request, received):
    """Give this fork what a fresh process would have inherited."""
    aside = [fcntl.fcntl(fd, fcntl.F_DUPFD, max(request.descriptors) + 1) for fd in received]
    for descriptor in received:
        os.close(descriptor)
    for descriptor, number in zip(aside, request.descriptors, strict=True):
        os.dup2(descriptor, number)
        os.close(descriptor)
    os.chdir(request.cwd)
    os.umask(request.umask)
    os.environ.clear()
    os.environ.update(request.env)
    tempfile.tempdir = None
    for number, name in enumerate(("stdin", "stdout", "stderr")):
        stream = _reopened(number, getattr(sys, name))
        setattr(sys, name, stream)
        setattr(sys, f"__{name}__", stream)


def _reopened(number, like):
    """A standard stream, made anew because the old one remembers whether its file could seek."""
    binary = io.FileIO(number, like.mode, closefd=False)
    binary.name = like.name
    if isinstance(like.buffer, io.BufferedIOBase):
        binary = type(like.buffer)(binary)
    return io.TextIOWrapper(
        binary, like.encoding, like.errors, "\n", number == 2, like.write_through
    )


def _run(arguments):
    """Do as the interpreter does with `[-P] -c program ...` or `[-P] -m module ...`."""
    del sys.path[0]
    if arguments[0] == "-P":
        del arguments[0]
    else:
        sys.path.insert(0, os.getcwd())
    option, target, *rest = arguments
    main = sys.modules["__main__"] = types.ModuleType("__main__")
    if option == "-c":
        sys.argv, code = ["-c", *rest], target
    else:
        spec = find_spec(target)
        if spec.submodule_search_locations:
            spec = find_spec(f"{target}.__main__")
        main.__spec__, main.__file__, main.__package__ = spec, spec.origin, spec.parent
        sys.argv, code = [spec.origin, *rest], spec.loader.get_code(spec.name)
    exec(code, vars(main))


def _exit(code):
    """End as the interpreter does, but for freeing every object, which is slow in a fork."""
    threading._shutdown()
    atexit._run_exitfuncs()
    for stream in (sys.stdout, sys.stderr):
        try:
            if not stream.closed:
                stream.flush()
        except OSError:
            code = 120
    os._exit(code)


def main():
    listener = socket.socket(fileno=int(sys.argv[1]))
    Popen.server = Server(listener.getsockname(), _settings(os.environ))
    if sys.stdin in select.select([sys.stdin, listener], [], [])[0]:
        return
    preload(["harness", "cockpit"], _ANTHROPIC)
    request, received = _serve(listener)
    _take_on(request, received)
    subprocess.Popen = Popen
    try:
        _run(request.argv[1:])
    except SystemExit as leaving:
        if not isinstance(leaving.code, int | None):
            raise
        _exit(leaving.code or 0)
    _exit(0)


if __name__ == "__main__":
    main()
