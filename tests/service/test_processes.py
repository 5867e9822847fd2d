import os
import time

import psutil
import pytest

from pricerung.errors import InputError, TooLarge
from pricerung.service.jobs.lifecycle import Abandoned
from pricerung.service.jobs.processes import Crashed, Pool
from pricerung.service.settings import Settings, settings
from tests.running import eventually


@pytest.fixture(scope="module")
def pool():
    pool = Pool("test")
    yield pool
    while pool._idle:
        pool._idle.pop().kill()


def test_an_error_comes_back_whole_and_the_child_stays_warm(pool):
    pid = pool.run(os.getpid)
    with pytest.raises(InputError) as raised:
        pool.run(exec, "import pricerung; raise pricerung.InputError('No.', 'Do so.', row=3)")
    assert (str(raised.value), raised.value.row) == ("No. Do so.", 3)
    assert pool.run(os.getpid) == pid != os.getpid()


def test_unwanted_work_is_killed(pool):
    pid = pool.run(os.getpid)
    with pytest.raises(Abandoned):
        pool.run(time.sleep, 1000, wanted=lambda: False)
    eventually(lambda: not psutil.pid_exists(pid), 10)


def test_a_crash_fails_that_work_alone(pool):
    with pytest.raises(Crashed):
        pool.run(os._exit, 1)
    assert pool.run(abs, -2) == 2


def test_work_past_the_memory_limit_is_stopped(pool, monkeypatch):
    monkeypatch.setattr(settings(), "job_memory_mb", 400)
    with pytest.raises(TooLarge, match="400 MB"):
        pool.run(exec, "import time; held = b'x' * (500 << 20); time.sleep(1000)")


def test_the_defaults_keep_to_a_container_s_limits(monkeypatch, tmp_path):
    monkeypatch.setattr("pricerung.service.settings.CGROUP", tmp_path)
    (tmp_path / "memory.max").write_text("max\n")
    assert Settings().job_memory_mb == psutil.virtual_memory().total >> 21
    (tmp_path / "memory.max").write_text(f"{600 << 20}\n")
    (tmp_path / "cpu.max").write_text("50000 100000\n")
    assert (Settings().job_memory_mb, Settings().concurrency) == (300, 1)
