"""The real dashboard, in headless Chromium on loopback."""

import shutil
import socket
import subprocess
import sys
import time
from pathlib import Path

import pandas as pd
import pytest
from optuna_dashboard import get_note, save_note
from selenium import webdriver
from selenium.webdriver.support.ui import WebDriverWait
from tables import numeric_table, tune

import optuna_zoo as oz

FLAGS = (
    "--headless --no-sandbox --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync --window-size=1400,2400"
)
X, y = numeric_table("regression")


@pytest.fixture
def browser(tmp_path):
    if not (shutil.which("chromium") and shutil.which("chromedriver")):
        pytest.skip("Needs Debian's chromium and chromium-driver.")
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    for flag in [*FLAGS.split(), f"--user-data-dir={tmp_path / 'profile'}"]:
        options.add_argument(flag)
    with webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver"))) as driver:
        yield driver


@pytest.fixture
def serve():
    servers = []

    def start(command):
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        program, storage = command.split()
        arguments = [
            Path(sys.executable).with_name(program),
            storage,
            "--host",
            "127.0.0.1",
            "--port",
            str(port),
        ]
        servers.append(subprocess.Popen(arguments))
        while servers[-1].poll() is None:
            with socket.socket() as line:
                if line.connect_ex(("127.0.0.1", port)) == 0:
                    return f"http://127.0.0.1:{port}/dashboard/studies/0"
            time.sleep(0.1)
        pytest.fail("The dashboard did not start.")

    yield start
    for server in servers:
        server.kill()
        server.wait()


def test_the_dashboard_shows_the_study_and_keeps_names_as_text(browser, serve, capsys):
    names = ["<script>document.title='hit'</script>", "[x](y)", '<a href="y">link</a>', "d", "e"]
    table = pd.DataFrame(X, columns=names).assign(**dict.fromkeys(names[:2], 1.0))
    search = tune(["ridge", "lasso"], table, y, n_trials=12, cv=2, verbose=1)
    search.save_study("study.log", figures=[oz.plot.coefficient_path(search, table, y)])
    address = serve(capsys.readouterr().out.splitlines()[-1].partition(": ")[2])

    def shows(page, *texts):
        browser.get(address + page)
        WebDriverWait(browser, 60).until(
            lambda _: all(t in browser.find_element("tag name", "body").text for t in texts)
        )
        assert browser.title != "hit"
        assert not browser.find_elements("css selector", "a[href='y'], a[*|href='y']")

    shows("/note", "tuned for regression", names[0], names[1])
    shows("", "Score against time", "Coefficient path", "neg_root_mean_squared_error", names[2])
    shows("/trials?numbers=1", "family.lasso.alpha", "fold_scores", "fit_time")


def test_a_resumed_study_keeps_the_users_own_note():
    study = tune("ridge", X, y, storage="study.log", n_trials=2).study_
    save_note(study, get_note(study) + "Try more rows.")
    note = get_note(tune("ridge", X, y, storage="study.log", n_trials=3).study_)
    assert note.endswith("Try more rows.")
    assert note.count("Ridge tuned") == 1
    assert "limit of 3 trials" in note
