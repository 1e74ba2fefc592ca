import pytest


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    """Keep scripts out of the user's cache. A script is not a function, so it gets no fixtures."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TCNBR_HOME", str(item.config.cache.mkdir("tcnbr-home")))
        return (yield)
