import os
import stat

import pytest

from cxr_demo.io.filesystem import walk_files, write_atomically


def test_failed_write_keeps_the_old_file_and_no_temporary(tmp_path):
    path = tmp_path / "table.csv"
    path.write_text("old")
    with pytest.raises(OSError), write_atomically(path) as temporary_path:
        temporary_path.write_text("partial")
        raise OSError("No space left on device")
    assert (path.read_text(), list(tmp_path.iterdir())) == ("old", [path])


def test_overlapping_writers_do_not_mix_their_content(tmp_path):
    path = tmp_path / ("x" * 255)
    with write_atomically(path) as outer_path:
        outer_path.write_text("outer")
        with write_atomically(path) as inner_path:
            inner_path.write_text("inner")
        assert path.read_text() == "inner"
    assert path.read_text() == "outer"


@pytest.mark.parametrize("mode", [0o600, 0o664, 0o444])
def test_write_preserves_permissions(tmp_path, mode):
    path = tmp_path / "table.csv"
    path.touch()
    path.chmod(mode)
    with write_atomically(path) as temporary_path:
        assert temporary_path.stat().st_mode & 0o077 & ~mode == 0
    assert stat.S_IMODE(path.stat().st_mode) == mode


def test_walk_files_skips_system_files_and_symlink_cycles(tmp_path):
    for name in ("b/2.png", "a.png", ".hidden/3.png", "b/Thumbs.db", "__MACOSX/a.png"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "b/parent").symlink_to(tmp_path)
    (tmp_path / "loop").symlink_to("loop")
    paths = [os.path.relpath(path, tmp_path) for path in walk_files(str(tmp_path))]
    assert paths == ["a.png", "b/2.png", "loop"]
