import pytest

from pywarp._adapters.dask import graphs, reach, readings


@pytest.fixture(params=["windows", "bins"])
def route(request, monkeypatch):
    """Shrink Dask's budgets, so that small arrays take the routes of large ones."""
    monkeypatch.setattr(reach, "_PROBES", 16)
    if request.param == "bins":
        monkeypatch.setattr(graphs, "MODEST_WINDOW", 1)
        monkeypatch.setattr(graphs, "CHUNKS_PER_WINDOW", 1)
        monkeypatch.setattr(readings, "_PIXELS_PER_BINNED_POINT", 0.25)
