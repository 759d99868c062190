"""The real command in a real pseudo-terminal, with what it draws kept as a screen of text."""

import fcntl
import os
import select
import struct
import subprocess
import sys
import termios
import time
from contextlib import suppress

import pyte

# Popen cannot give the child a controlling terminal, without which closing it sends no hang-up.
_IN_TERMINAL = "import os, sys; os.login_tty(0); os.execv(sys.argv[1], sys.argv[1:])"


class Terminal:
    def __init__(self, *args, size=(80, 24), piped=None, errors=None, **env):
        self.master, slave = os.openpty()
        fcntl.ioctl(slave, termios.TIOCSWINSZ, struct.pack("HHHH", size[1], size[0], 0, 0))
        self.screen, self.raw = pyte.Screen(*size), b""
        self._stream = pyte.ByteStream(self.screen)
        usual = {k: v for k, v in os.environ.items() if k not in ("COLUMNS", "LINES", "NO_COLOR")}
        command = [sys.executable, "-m", "cockpit", *map(str, args)]
        if piped:
            command = ["/bin/sh", "-c", f'{piped} | "$@"', "sh", *command]
        if errors:
            command = ["/bin/sh", "-c", f'exec "$@" 2>{errors}', "sh", *command]
        self.process = subprocess.Popen(
            [sys.executable, "-c", _IN_TERMINAL, *command],
            stdin=slave,
            env=usual | {"TERM": "xterm-256color", "COLORTERM": "truecolor"} | env,
        )
        os.close(slave)

    @property
    def view(self):
        return "\n".join(self.screen.display)

    def send(self, keys):
        os.write(self.master, keys.encode())

    def read(self, timeout):
        """What has been drawn, without showing it on the screen yet."""
        with suppress(OSError):  # Linux says EIO once the command has ended.
            if select.select([self.master], [], [], timeout)[0]:
                return os.read(self.master, 1 << 16)
        return b""

    def until(self, condition):
        deadline = time.monotonic() + 60
        while not condition():
            assert time.monotonic() < deadline, f"it never came to pass:\n{self.view}"
            drawn = self.read(0.05)
            self.raw += drawn
            self._stream.feed(drawn)

    def sees(self, *texts):
        self.until(lambda: all(text in self.view for text in texts))

    def exit_code(self):
        self.until(lambda: self.process.poll() is not None)
        return self.process.returncode

    def hang_up(self):
        os.close(self.master)
        self.master = None
        self.process.wait(60)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        if self.master is not None:
            self.hang_up()
