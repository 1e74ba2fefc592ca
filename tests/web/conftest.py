from pathlib import Path

import pytest

from testkit.web_client import ServerProcess, WebTestClient

LESSON_TEXT = """# Week one
data till.csv
set scorer scores.csv
user ann
trip 2
note Welcome.
screenshot shot.svg
task tight Set the budget to 7.
check budget == 7
solution budget 7
ask colour What colour is milk?
answer "white"
note That was all.
pause
"""


@pytest.fixture(scope="session", autouse=True)
def importable_checkout():
    """Lets a server import this checkout from any working directory."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONPATH", str(Path(__file__).parents[2]))
        yield


@pytest.fixture
async def create_client():
    """A factory of clients for a given server. They are closed after the test."""
    clients = []

    def create_tracked_client(server):
        client = WebTestClient(server.url)
        clients.append(client)
        return client

    yield create_tracked_client
    for client in clients:
        await client.close()


@pytest.fixture(scope="session")
def ta_feng_server():
    with ServerProcess("--scorer", "blend") as server:
        yield server


@pytest.fixture(scope="session")
def lesson_directory(tmp_path_factory):
    """A custom lesson, data file and score file, in a directory whose name no client may see."""
    directory = tmp_path_factory.mktemp("course") / "top secret"
    directory.mkdir()
    prices = {"milk": 2, "bread": 3, "tea": 4}
    rows = [f"2024-01-0{day},ann,{product},{price}\n" for day in (1, 2, 3) for product, price in prices.items()]
    (directory / "till.csv").write_text("date,customer,product,unit price\n" + "".join(rows))
    (directory / "scores.csv").write_text("customer,product,score\nann,milk,3\nann,bread,2\nann,tea,1\n")
    (directory / "week1.tcnbr").write_text(LESSON_TEXT)
    return directory


@pytest.fixture(scope="session")
def submission_directory(lesson_directory):
    return lesson_directory / "submissions"


def build_class_options(lesson_directory, submission_directory):
    return [
        *("--lesson", lesson_directory / "week1.tcnbr"),
        *("--collect", submission_directory),
        *("--data", lesson_directory / "till.csv"),
        *("--scorer", lesson_directory / "scores.csv"),
    ]


@pytest.fixture
def class_options(lesson_directory, tmp_path):
    """The options of a test's own server, which collects submissions in `tmp_path / "in"`."""
    return build_class_options(lesson_directory, tmp_path / "in")


@pytest.fixture(scope="session")
def lesson_server(lesson_directory, submission_directory):
    """Serves the files of `lesson_directory`, and collects submissions."""
    with ServerProcess(*build_class_options(lesson_directory, submission_directory), cwd=lesson_directory) as server:
        yield server
