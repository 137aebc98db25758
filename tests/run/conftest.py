import pytest

from harness.record.folder import RunFolder
from harness.run.build import Placement
from harness.run.training import Training


@pytest.fixture
def open_training(settings_for, tmp_path):
    """Training in this process, in a folder that a second call resumes from."""
    opened = []

    def make(overrides, name="run"):
        folder = RunFolder(tmp_path / name)
        folder.path.mkdir(exist_ok=True)
        settings = settings_for(overrides) if isinstance(overrides, str) else overrides
        opened.append(Training(settings, folder, Placement()))
        return opened[-1], folder

    yield make
    for training in opened:
        training.close()
