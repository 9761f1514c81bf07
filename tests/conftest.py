import pytest
from hypothesis import settings

from eigenspace.core import threads

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")
pytest.register_assert_rewrite("tests.reference")


@pytest.fixture
def _threads_on_small_data(monkeypatch):
    monkeypatch.setattr(threads, "WORK_PER_THREAD", 1)
