import os
import signal
from unittest.mock import patch

import pytest


@pytest.fixture(autouse=True, scope="session")
def private_cache(tmp_path_factory):
    """Keep the graphs that tests export out of the developer's own cache."""
    with patch.dict(os.environ, XDG_CACHE_HOME=str(tmp_path_factory.mktemp("cache"))):
        yield


@pytest.fixture(autouse=True)
def restored_environment():
    """A local Dask cluster leaves OMP_NUM_THREADS=1 behind, with which later tests' children would round otherwise."""
    with patch.dict(os.environ):
        yield


@pytest.fixture(autouse=True, scope="session")
def interruptible_children():
    """A shell starts background jobs with Ctrl-C ignored, and the processes that tests interrupt would inherit that."""
    signal.signal(signal.SIGINT, signal.default_int_handler)
