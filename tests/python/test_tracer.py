"""Traces of live runs."""

import json
import threading
from collections import Counter, defaultdict

import pytest
from python_support import new_feeder, new_trainer, run_script, samples, weights

import headrace as hr


def read_lanes(path):
    """The spans of each lane, by its name."""
    events = json.loads(path.read_bytes())["traceEvents"]
    names = {e["tid"]: e["args"]["name"] for e in events if e["name"] == "thread_name"}
    lanes = defaultdict(list)
    for event in events:
        if event["ph"] == "X":
            lanes[names[event["tid"]]].append(event)
    return lanes


def lane(lanes, prefix):
    (spans,) = (spans for name, spans in lanes.items() if name.startswith(prefix))
    return spans


def count(spans):
    return Counter((span["cat"], span["name"]) for span in spans)


def test_a_training_run_shows_its_feeder_layers_and_optimizer(device, tmp_path):
    trainer, untraced = new_trainer(device), new_trainer(device)
    with hr.Tracer(tmp_path / "run.json"), new_feeder(42, device) as feeder:
        trainer.fit(feeder, epochs=2)
    untraced.fit(new_feeder(42, device), epochs=2)
    assert weights(trainer.model) == weights(untraced.model)

    lanes = read_lanes(tmp_path / "run.json")
    main = lane(lanes, "thread")
    assert count(main)["forward", "hidden"] == count(main)["train", "optimizer"] == 6
    assert count(main)["backward", "head"] >= 6
    assert count(lane(lanes, "feeder"))["feeder", "gather"] >= 6
    steps = [(span["ts"], span["ts"] + span["dur"]) for span in main if span["name"] == "step"]
    for span in main:
        if span["cat"] == "forward":
            assert any(start <= span["ts"] <= end for start, end in steps)
    if device != "cpu":
        assert count(lane(lanes, "cuda:0 copy")) == {("copy", "copy batch"): 6}
        on_device = count(lane(lanes, "cuda:0 compute"))
        assert on_device["forward", "hidden"] == on_device["train", "optimizer"] == 6


def test_a_starved_consumer_shows_its_wait(tmp_path):
    def batches():
        threading.Event().wait(0.3)
        yield samples(4)

    with hr.Tracer(tmp_path / "run.json"):
        list(hr.Feeder(hr.IterableSource(batches)))
    assert ("wait", "wait for a batch") in count(lane(read_lanes(tmp_path / "run.json"), "thread"))


def test_threads_have_lanes_of_their_own(device, tmp_path):
    model = new_trainer(device).model
    with hr.Tracer(tmp_path / "run.json"):
        threads = [threading.Thread(target=model.run, args=[samples(4)]) for _ in range(3)]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
    lanes = read_lanes(tmp_path / "run.json")
    on_host = [count(spans) for name, spans in lanes.items() if name.startswith("thread")]
    assert [spans["forward", "head"] for spans in on_host] == [1, 1, 1]


def test_spans_past_the_limit_are_counted_and_not_kept(tmp_path):
    model, batch = new_trainer().model, samples(4)
    with hr.Tracer(tmp_path / "run.json", max_events=5):
        for _ in range(10):
            model.run(batch, ["logits"])
    assert len(lane(read_lanes(tmp_path / "run.json"), "thread")) == 5
    assert json.loads((tmp_path / "run.json").read_bytes())["otherData"] == {"dropped_events": 15}


def test_one_tracer_records_at_a_time(tmp_path):
    with hr.Tracer(tmp_path / "first.json"), pytest.raises(hr.StateError, match="another tracer"):
        hr.Tracer(tmp_path / "second.json")
    hr.Tracer(tmp_path / "forgotten.json")
    hr.Tracer(tmp_path / "third.json").close()
    assert sorted(path.name for path in tmp_path.iterdir()) == ["first.json", "third.json"]


def test_a_bad_path_is_refused_at_once_and_a_failed_write_loses_nothing(tmp_path):
    path = tmp_path / "folder" / "run.json"
    with pytest.raises(hr.FileError, match="folder"):
        hr.Tracer(path)
    path.parent.mkdir()
    tracer = hr.Tracer(path)
    new_trainer().model.run(samples(4))
    path.parent.rmdir()
    with pytest.raises(hr.FileError):
        tracer.close()
    path.parent.mkdir()
    tracer.close()
    assert ("forward", "head") in count(lane(read_lanes(path), "thread"))


def test_a_forked_child_is_not_traced_until_it_asks(tmp_path):
    run_script(f"""
        os.chdir({str(tmp_path)!r})
        model = new_trainer().model
        with hr.Tracer("parent.json"):
            if os.fork() == 0:
                with hr.Tracer("child.json"):
                    model.run(samples(4))
                os._exit(0)
            assert os.wait()[1] == 0
        """)
    assert not read_lanes(tmp_path / "parent.json")
    assert read_lanes(tmp_path / "child.json")
