"""Keeping the machine awake, with a stand-in for the system's command."""

import os
import subprocess
import sys

import pytest

KEEP_AWAKE = """
import sys
from harness.core.system import kept_awake
with kept_awake():
    sys.stdin.read()
"""


@pytest.mark.fresh
def test_the_machine_may_sleep_again_after_a_kill(tmp_path, until):
    command = tmp_path / "caffeinate"
    command.write_text(f"#!/bin/sh\ncd '{tmp_path}'; shift; touch held; \"$@\"; touch released\n")
    command.chmod(0o755)
    env = os.environ | {"PATH": f"{tmp_path}:{os.environ['PATH']}"}
    with subprocess.Popen(
        [sys.executable, "-c", KEEP_AWAKE], stdin=subprocess.PIPE, env=env
    ) as loop:
        until((tmp_path / "held").exists)
        assert not (tmp_path / "released").exists()
        loop.kill()
    until((tmp_path / "released").exists)
