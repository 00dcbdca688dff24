import pytest
from harness.data import reseed


@pytest.fixture(autouse=True)
def seeded(request):
    """A test's random values depend on its name alone, not on which tests ran before it."""
    reseed(request.node.name)
