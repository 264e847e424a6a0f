import pytest
from emulator_control import SETTINGS, Emulator

import headrace as hr


@pytest.fixture
def emulator():
    """The emulator with nothing queued. Its settings are put back after the test."""
    control = Emulator()
    saved = {name: control[name] for name in SETTINGS}
    hr.synchronize("cuda")
    yield control
    for name, value in saved.items():
        control[name] = value
