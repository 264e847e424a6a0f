"""What is refused on the way to an event file. tests/peers has TensorBoard read the files."""

import pytest
from python_support import new_feeder, new_trainer

import headrace as hr


def test_a_process_has_one_file_in_a_folder_which_is_made_if_need_be(tmp_path):
    folder = tmp_path / "runs" / "första"
    trainer, sizes = new_trainer(), []
    for write in (
        lambda: trainer.fit(new_feeder(), log_dir=folder),
        lambda: hr.log_scalar(folder, "own", 1, 0),
        lambda: trainer.evaluate(new_feeder(), log_dir=str(folder)),
    ):
        write()
        (file,) = folder.glob("events.out.tfevents.*")
        sizes.append(file.stat().st_size)
    assert 0 < sizes[0] < sizes[1] < sizes[2]


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"log_dir": __file__}, hr.FileError, "test_event_log.py"),
        ({"log_dir": ""}, hr.InvalidArgumentError, "log_dir must not be empty"),
        ({"log_dir": 3}, hr.ArgumentTypeError, "log_dir must be a str or a Path"),
        ({"log_every": 0}, hr.InvalidArgumentError, "log_every must be positive, not 0"),
        ({"log_every": -1}, hr.InvalidArgumentError, "log_every must be positive, not -1"),
        ({"metrics": ["recall"]}, hr.UnknownNameError, "no output 'recall'"),
        ({"metrics": ["accuracy"], "log_dir": None}, hr.InvalidArgumentError, "need a log_dir"),
    ],
)
def test_a_log_that_cannot_be_kept_is_refused_before_any_step(options, error, message, tmp_path):
    trainer = new_trainer()
    with pytest.raises(error, match=message):
        trainer.fit(new_feeder(), **{"log_dir": tmp_path} | options)
    assert trainer.steps == 0


def test_a_scalar_needs_a_tag_and_a_number(tmp_path):
    with pytest.raises(hr.InvalidArgumentError, match="a tag must be UTF-8 text, and not empty"):
        hr.log_scalar(tmp_path, "", 1, 0)
    with pytest.raises(hr.ArgumentTypeError, match="value must be a number"):
        hr.log_scalar(tmp_path, "own", "1", 0)
    assert list(tmp_path.iterdir()) == []
