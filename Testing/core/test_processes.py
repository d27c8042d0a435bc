import multiprocessing
import os
import time
from multiprocessing.process import BaseProcess

import pytest

from airway_mfn import InputError
from airway_mfn.io._staging import staged_folder
from airway_mfn.training.crossval._processes import in_processes


def write_for_ever(folders, progress):
    with staged_folder(*folders):
        progress("writing", 0.0)
        time.sleep(600)


def refuse(*_):
    raise InputError("bad mask")


def crash(*_):
    os._exit(9)


@pytest.mark.parametrize(("task", "message"), [(refuse, "^bad mask$"), (crash, "status 9")])
def test_a_failure_is_named_and_stops_the_other_tasks(task, message, tmp_path):
    with pytest.raises(InputError, match=message):
        in_processes([write_for_ever, task], [tmp_path], 2, tmp_path, lambda *_: None)
    assert not multiprocessing.active_children()


def test_an_interruption_leaves_nothing_half_written(tmp_path, monkeypatch):
    # As on Windows, where a task gets no chance to clean up.
    monkeypatch.setattr(BaseProcess, "terminate", BaseProcess.kill)

    def interrupt(*_):
        assert any(tmp_path.iterdir())
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        in_processes([write_for_ever], [tmp_path], 1, tmp_path, interrupt)
    assert not any(tmp_path.iterdir())
