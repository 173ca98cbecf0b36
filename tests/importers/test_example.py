import runpy

from tests.paths import ROOT

EXAMPLE = ROOT / "examples" / "pipeline" / "to_sql.py"


def test_it_writes_checked_sql(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(EXAMPLE))
    assert "predict.sql in DuckDB agrees" in capsys.readouterr().out


def test_the_docs_show_the_same_five_lines():
    lines = EXAMPLE.read_text().partition("# The five lines.\n")[2]
    assert lines.count("\n") == 5
    assert lines in (ROOT / "docs" / "convert.md").read_text()
