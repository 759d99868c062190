import pytest

from tests.task import kit


@pytest.fixture(autouse=True)
def _in_a_project(project):
    yield
    kit.close_all()


@pytest.fixture
def config(project):
    (project / "config.json").write_text(kit.CONFIG)
    return project / "config.json"


@pytest.fixture
def configs(project):
    """Make so many files in each folder, saved in a mix of ways."""

    def make(**folders):
        for folder, number in folders.items():
            (project / folder).mkdir()
            for index in range(number):
                text = kit.CONFIG.replace("\n", "\r\n") if index % 3 == 1 else kit.CONFIG
                path = project / folder / f"{index:03}.json"
                path.write_bytes(text.encode("utf-8-sig" if index % 4 == 2 else "utf-8"))
                path.chmod(0o600 if index % 5 == 3 else 0o644)

    return make
