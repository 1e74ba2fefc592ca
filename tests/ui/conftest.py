import pytest


@pytest.fixture(autouse=True)
def small_samples(monkeypatch):
    """Limit the samples of the `results` and `average` screens."""
    monkeypatch.setattr("tcnbr_tui.analysis.sample_evaluation.FIGURE_SAMPLE_SIZE", 3)
    monkeypatch.setattr("tcnbr_tui.analysis.sample_evaluation.CHANGE_SAMPLE_SIZE", 9)
