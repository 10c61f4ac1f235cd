import pytest
from geo_files import serving, without_pauses
from pool_files import ncbi_files


@pytest.fixture
def ncbi(monkeypatch, tmp_path):
    """A loopback server of invented gene tables, an empty cache and an empty folder."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("GEOME_CACHE", str(tmp_path / "cache"))
    without_pauses(monkeypatch)
    with serving() as server:
        monkeypatch.setenv("GEOME_MIRROR", server.address)
        server.files |= ncbi_files()

        def publish(accession, text):
            query = f"/geo/query/acc.cgi?acc={accession}&targ=self&form=text&view=full"
            server.files[query] = text.encode()

        server.publish = publish
        yield server
