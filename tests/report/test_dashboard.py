"""The real dashboard, in headless Chromium on loopback."""

import shutil
import socket
import subprocess
import sys
import threading
import time
from pathlib import Path
from types import SimpleNamespace

import optuna
import pandas as pd
import pytest
from faults import until
from optuna_dashboard import get_note, save_note
from selenium import webdriver
from selenium.webdriver.support.ui import WebDriverWait
from tables import numeric_table, tune

import optuna_zoo as oz
from optuna_zoo.report import dashboard
from optuna_zoo.scheduling.budget import Budget
from optuna_zoo.scheduling.policy import TimePolicy
from optuna_zoo.search.listeners import LiveNote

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


@pytest.fixture
def no_pauses(monkeypatch):
    policy = TimePolicy(note_seconds=0.0)
    monkeypatch.setattr("optuna_zoo.scheduling.budget.TimePolicy", lambda: policy)


def test_the_dashboard_shows_a_search_that_is_still_running(browser, serve, no_pauses):
    def shown(address, text):
        browser.get(address)
        WebDriverWait(browser, 60).until(lambda _: text in browser.find_element("tag name", "body").text)
        return browser.find_element("tag name", "body").text

    def look(study, trial):
        if trial.number == 1:
            address = serve("optuna-dashboard study.log")
            pages.extend([shown(address + "/note", "So far"), shown(address, "Score against time")])

    pages = []
    search = tune(["ridge", "lasso"], X, y, n_trials=3, cv=2, storage="study.log", callbacks=[look])
    assert "Tuning ridge+lasso" in pages[0] and "1 trial in" in pages[0]
    assert "So far" not in get_note(search.study_)


def test_trials_go_on_while_the_note_is_written_and_after_that_fails(no_pauses, monkeypatch, caplog):
    def publish(study, page, **options):
        if not options:  # It is not the final summary.
            written.append(released.wait(30))
            raise OSError("The disk is full.")

    def release(study, trial):
        if trial.number == 3:
            released.set()
            until(lambda: written)

    released, written = threading.Event(), []
    monkeypatch.setattr(dashboard, "publish", publish)
    search = tune("ridge", X, y, n_trials=8, cv=2, storage="study.log", callbacks=[release])
    assert written == [True] and len(search.study_.trials) == 8
    assert "goes on without its LiveNote" in caplog.text


@pytest.mark.parametrize("seconds_a_write", [0.01, 20.0])
def test_an_hour_has_few_writes_and_none_that_crosses_the_deadline(seconds_a_write, monkeypatch):
    def publish(study, page):
        now[0] += seconds_a_write
        ends.append(now[0])

    now, ends = [0.0], []
    monkeypatch.setattr(dashboard, "publish", publish)
    note = LiveNote(optuna.create_study(), Budget(timeout=3600, clock=lambda: now[0]), "", lambda: 3380)
    history = SimpleNamespace(best=optuna.trial.create_trial(value=1.0), done=[])
    while now[0] < 3600:
        now[0] += 1
        history.done.append(history.best)
        note.on_tick(history)
        note._thread.submit(int).result()
    note.close(finished=True)
    assert 5 < len(ends) < 100 and 2900 < ends[-1] < 3380
    assert len(ends) * seconds_a_write < 0.07 * 3600
