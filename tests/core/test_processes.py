import asyncio

import pytest

from harness.core.system import run_command


async def shell(text, folder, **options):
    return await run_command(["/bin/sh", "-c", text], cwd=folder, **{"timeout": 60} | options)


async def test_writing_to_dev_stderr_loses_nothing(tmp_path):
    done = await shell("echo a; echo b >/dev/stderr; exit 3", tmp_path)
    assert (done.code, done.output) == (3, b"a\nb\n")


async def test_long_output_keeps_both_ends(tmp_path):
    done = await shell("seq 100000", tmp_path, keep=14)
    assert done.output == b"1\n2\n3\n4100000\n"
    assert done.cut == sum(len(f"{n}\n") for n in range(1, 100_001)) - 14


async def test_a_command_that_runs_out_of_time_has_no_exit_code(tmp_path):
    assert (await shell("yes", tmp_path, timeout=0.1)).code is None


@pytest.mark.parametrize("ticks", [1, 2, 3])
def test_a_command_that_is_cancelled_as_it_starts_ends(ticks, tmp_path, until):
    async def cancel_early():
        command = ["sh", "-c", "touch begun; sleep 600"]
        running = asyncio.create_task(run_command(command, cwd=tmp_path, timeout=600))
        for _ in range(ticks):
            await asyncio.sleep(0)
        until((tmp_path / "begun").exists)  # It blocks, so asyncio gets no further with the start.
        running.cancel()
        await asyncio.wait([running], timeout=30)
        return running.cancelled()

    assert asyncio.run(cancel_early())
