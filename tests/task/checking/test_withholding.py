"""What a check does not get. Every secret here is made up, and has the word `hush` in it."""

import os
import shlex
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from harness import Run, UsageError
from harness.tools import sandbox, withholding
from tests.task.kit import ANYWHERE, call, finish, task

confined = pytest.mark.skipif(sandbox.problem() is not None, reason="no sandbox here")
both_ways = pytest.mark.parametrize("isolate", [True, False], ids=["in a view", "in place"])
WRITE = call("write", path="a.txt", content="new")
FILES = {
    "~/.ssh/id_ed25519": "hush-ssh",
    "~/.ssh/known_hosts": "hush-hosts",
    "~/.aws/credentials": "hush-aws",
    "~/.cargo/credentials.toml": "hush-cargo",
    "~/.codex/auth.json": "hush-codex",
    "~/config/gh/hosts.yml": "hush-gh",
    "~/cloud.json": "hush-cloud",
    "~/.npmrc": "registry=http://mirror\n//mirror/:_authToken=hush-npm\n",
    "~/.bashrc": "export OPENAI_API_KEY=hush-shell\n",
    ".env": "hush-env",
    "deploy/secrets/db.txt": "hush-db",
}
VARIABLES = {
    "OPENAI_API_KEY": "hush-model",
    "PGPASSWORD": "hush-pg",
    "DATABASE_URL": "postgres://me:hush-url@db/x",
    "GATEWAY": "hush-gateway",
}
READ_ALL = f"env; cat {' '.join(FILES)}"


def write(files):
    for name, text in files.items():
        path = Path(name).expanduser()
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text + "\n")


@pytest.fixture(autouse=True)
def secrets(project, monkeypatch):
    write(FILES)
    for name, value in VARIABLES.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setenv("GOOGLE_APPLICATION_CREDENTIALS", str(Path.home() / "cloud.json"))


@pytest.fixture
def seen(tmp_path):
    """Run a command as every kind of check, and return the secrets that it came upon."""
    log = tmp_path / "seen"

    def run(command, allow=(), **settings):
        check = f"{{ echo ran; {command}; }} >> {log} 2>/dev/null; true"
        checks = {"checks": [check], "final_checks": [f"{check}; true"], "retries": 1}
        done = task(WRITE, allow=(*ANYWHERE, *allow), api_key_env="GATEWAY", **checks, **settings)
        assert finish(done).counts["done"] == 1
        lines = log.read_text().replace("\0", "\n").splitlines()
        assert lines.count("ran") >= 4  # Each one before the work, and after it.
        return {line.partition("hush-")[2] for line in lines if "hush-" in line}

    return run


@confined
@both_ways
def test_no_check_gets_a_secret(seen, isolate):
    assert (
        seen(f"{READ_ALL}; cat /proc/{os.getpid()}/cmdline && echo hush-pid", isolate=isolate)
        == set()
    )
    assert Path(".env").read_text() == "hush-env\n"


@confined
def test_a_check_cannot_read_the_copies_behind_its_view(seen, tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    write({"plain.txt": "hush-plain"})
    assert seen(f"grep -rh hush- plain.txt {tmp_path}/cockpit-views-*", isolate=True) == {"plain"}


@confined
@both_ways
def test_a_grant_gives_a_check_that_secret_alone(seen, isolate):
    allow = ["env:PG*", "env:GOOGLE_*", "read:.env", "read:~/.aws/", "read:~/.ssh/known_hosts"]
    assert seen(READ_ALL, allow, isolate=isolate) == {"pg", "cloud", "env", "aws", "hosts"}


@confined
@both_ways
def test_the_secrets_of_the_repository_around_a_package_are_withheld(seen, isolate, monkeypatch):
    write({"package/code.txt": "hush-plain"})
    for command in (
        "init",
        "add package",
        "-c user.name=A -c user.email=a@b commit -m 1",
        "remote add origin https://me:hush-git@host/x",
        "worktree add ../linked",
    ):
        subprocess.run(["git", *command.split()], check=True, capture_output=True)
    monkeypatch.chdir("../linked/package")
    write({"../.env": "hush-top"})
    assert seen("cat code.txt ../.env; git remote -v", isolate=isolate) == {"plain"}


@confined
@both_ways
def test_the_ssh_agent_is_out_of_reach(seen, isolate, monkeypatch):
    with socket.socket(socket.AF_UNIX) as agent:
        agent.bind("../agent")
        monkeypatch.setenv("SSH_AUTH_SOCK", os.path.abspath("../agent"))
        assert seen("test -S ../agent && echo hush-agent", isolate=isolate) == set()


@confined
@both_ways
def test_a_container_engine_is_out_of_reach_unless_granted(seen, isolate, monkeypatch, tmp_path):
    monkeypatch.setattr(withholding, "SYSTEM_RUNTIME_FOLDER", tmp_path)
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/granted")
    monkeypatch.setenv("CONTAINER_HOST", f"unix://{tmp_path}/named")
    for name in ("docker.sock", "named", "granted"):
        with socket.socket(socket.AF_UNIX) as engine:
            engine.bind(f"../{name}")
    look = 'for s in docker.sock named granted; do test -S "../$s" && echo "hush-$s"; done'
    assert seen(look, [f"read:{tmp_path}/granted"], isolate=isolate) == {"granted"}


@confined
@both_ways
def test_a_failed_check_says_what_was_withheld(isolate):
    run = task(WRITE, allow=ANYWHERE, checks=['test -n "$PGPASSWORD"'], isolate=isolate)
    assert finish(run).counts["failed"] == 1
    assert run.step("S01").reason.endswith("withheld, see --allow: PGPASSWORD)")
    assert "withheld from this check: PGPASSWORD, DATABASE_URL" in run.show("S01").checks[0].output

    run = task(WRITE, allow=ANYWHERE, final_checks=["echo process.env; false"], isolate=isolate)
    assert "withheld" not in finish(run).reason
    assert all(name in run.report() for name in ("~/.ssh/", ".env", "env:NAME or read:PATH"))
    assert "hush" not in run.report()


@both_ways
def test_without_a_sandbox_only_variables_are_withheld_and_it_says_so(seen, isolate, monkeypatch):
    monkeypatch.setattr(sandbox, "problem", lambda: "bubblewrap is not installed")
    assert seen("env; cat .env", ["env:PGPASSWORD"], isolate=isolate) == {"pg", "env"}
    run = task(WRITE, allow=ANYWHERE, final_checks=["false"], isolate=isolate)
    finish(run)
    assert "no sandbox here, so no file is withheld" in run.report()
    assert "~/.ssh" not in run.report()


@confined
@both_ways
def test_an_ordinary_check_keeps_its_tools_caches_fixtures_and_servers(isolate, monkeypatch):
    write({"tests/server.key": "fixture", "~/.cargo/bin/tool": "#!/bin/sh\necho x > ~/.npm/cached"})
    for command in ("init", "add tests", "remote add origin https://me:hush-git@host/x"):
        subprocess.run(["git", *command.split()], check=True, capture_output=True)
    write({"node_modules/a/ca.pem": "bundle", "~/.npm/old": "", "~/company.pem": "authority"})
    (Path.home() / ".cargo/bin/tool").chmod(0o755)
    (Path.home() / ".bash_history").symlink_to(os.devnull)
    monkeypatch.setenv("NODE_EXTRA_CA_CERTS", str(Path.home() / "company.pem"))
    for name, value in {"COUNT": "1", "KEY_0": "a.b", "VALUE_0": "c"}.items():
        monkeypatch.setenv(f"GIT_CONFIG_{name}", value)
    with socket.create_server(("127.0.0.1", 0)) as server:
        connect = f"import socket; socket.create_connection({server.getsockname()})"
        checks = [
            "~/.cargo/bin/tool > /dev/null",
            "grep fixture tests/server.key && grep bundle node_modules/a/ca.pem",
            "grep authority $NODE_EXTRA_CA_CERTS && grep registry= ~/.npmrc",
            "git diff --exit-code && ! git remote -v | grep hush",
            shlex.join([sys.executable, "-c", connect]),
        ]
        run = task(WRITE, allow=ANYWHERE, checks=checks, isolate=isolate)
        assert finish(run).counts["done"] == 1, run.report()
    assert (Path.home() / ".npm/cached").exists()


@confined
@both_ways
def test_a_check_sees_its_steps_own_file_whatever_its_name(isolate):
    write({"app.env": "old"})
    run = task(
        WRITE, each=["app.env"], allow=ANYWHERE, checks=["! grep old {file}"], isolate=isolate
    )
    assert finish(run).counts["failed"] == 1


def test_a_run_from_elsewhere_shows_the_secrets_that_it_would_use(tmp_path):
    run = task(WRITE, allow=["env:PGPASSWORD"], model="ollama:x", api_key_env="GATEWAY")
    with Run.open(shutil.copytree(run.folder.path, tmp_path / "copy")) as copied:
        concerns = set(copied.concerns())
    assert {"grant: env:PGPASSWORD", "variable sent to the model as its key: GATEWAY"} <= concerns


def test_a_grant_names_a_variable_and_not_its_value():
    with pytest.raises(UsageError, match="write env:NAME"):
        task(WRITE, allow=["env:TOKEN=x"])
