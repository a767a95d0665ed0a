import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from cxr_demo.errors import CxrError
from cxr_demo.io.outputs import RECORD_FILE_NAME, OutputWriter

WRITER = OutputWriter("predict")


@pytest.fixture
def output_path(tmp_path):
    path = tmp_path / "results" / "table.csv"
    WRITER.check_paths(path)
    WRITER.write_bytes(path, b"first")
    return path


def test_same_command_replaces_its_output(output_path):
    WRITER.check_paths(output_path)
    WRITER.write_bytes(output_path, b"second")
    WRITER.check_paths(output_path)
    assert output_path.read_bytes() == b"second"


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda path: path.write_bytes(b"edited"), "was modified after"),
        (lambda path: OutputWriter("import").write_bytes(path, b"other"), "was modified after"),
        (lambda path: path.with_name(RECORD_FILE_NAME).unlink(), "was not written by"),
        (lambda path: path.with_name(RECORD_FILE_NAME).write_text("[1]\n{"), "was not written by"),
        (lambda path: path.chmod(0o444), "is read-only"),
    ],
)
def test_other_files_need_overwrite(output_path, change, cause):
    change(output_path)
    with pytest.raises(CxrError, match=f"table.csv .*{cause}.*--overwrite"):
        WRITER.check_paths(output_path)
    OutputWriter("predict", overwrite=True).check_paths(output_path)


def test_unwritable_paths_are_refused_before_any_work(output_path, monkeypatch):
    loop_path = output_path.with_name("loop")
    loop_path.symlink_to("loop")
    for path, cause in [
        (output_path.parent, "is a directory"),
        (output_path / "a" / "b.csv", "table.csv is not a directory"),
        (loop_path, "symlink loop"),
        (loop_path / "b.csv", "not a directory"),
    ]:
        with pytest.raises(CxrError, match=cause):
            OutputWriter("predict", overwrite=True).check_paths(path)
    monkeypatch.setattr(os, "access", lambda *_: False)  # permissions do not bind root
    with pytest.raises(CxrError, match="not writable"):
        WRITER.check_paths(output_path)


def test_symlink_is_preserved_and_its_target_is_checked(output_path, tmp_path):
    link_path = tmp_path / "link.csv"
    link_path.symlink_to(output_path)
    WRITER.check_paths(link_path)
    WRITER.write_bytes(link_path, b"second")
    assert link_path.is_symlink() and output_path.read_bytes() == b"second"
    output_path.write_bytes(b"edited")
    with pytest.raises(CxrError, match="modified"):
        WRITER.check_paths(link_path)


def test_named_pipe_is_written_in_place(tmp_path):
    os.mkfifo(path := tmp_path / "pipe.csv")
    WRITER.check_paths(path)
    with ThreadPoolExecutor(1) as pool:
        content = pool.submit(path.read_bytes)
        WRITER.write_bytes(path, b"rows")
    assert content.result() == b"rows" and path.is_fifo()


def test_edit_during_the_work_keeps_both_versions(output_path):
    with pytest.raises(CxrError, match="changed while"), WRITER.open_path(output_path) as path:
        path.write_bytes(b"second")
        output_path.write_bytes(b"edited by the user")
    contents = {path.read_bytes() for path in output_path.parent.glob("*.csv")}
    assert output_path.read_bytes() == b"edited by the user" and b"second" in contents


def test_concurrent_writers_lose_no_record(tmp_path):
    paths = [tmp_path / f"{index}.csv" for index in range(40)]
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda path: WRITER.write_bytes(path, path.name.encode()), paths))
    WRITER.check_paths(*paths)
    assert all(path.read_text() == path.name for path in paths)
