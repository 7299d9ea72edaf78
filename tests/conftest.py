import gc
import os

import pytest
from hypothesis import HealthCheck, settings

# A record or a rule that raises is a warning for users, and an error here.
os.environ["TFLOG_STRICT"] = "1"
os.environ["COLUMNS"] = "80"

settings.register_profile(
    "seeded", derandomize=True, max_examples=60, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def release_what_commands_froze():
    yield
    gc.unfreeze()


@pytest.fixture
def log(tmp_path):
    """Writes text or bytes to a file and returns its path."""

    def write(content, name="input.log"):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write
