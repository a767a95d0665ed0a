import os
import tempfile
import time

from cxr_demo.ui.uploads import create_upload_directory, delete_expired_uploads
from tests.support.processes import wait_until


def create_upload(directory, age_seconds):
    directory.mkdir(parents=True)
    path = directory / "image.png"
    path.touch()
    for entry in (path, directory):
        os.utime(entry, (time.time() - age_seconds,) * 2)
    return path


def test_only_expired_uploads_are_deleted(tmp_path):
    create_upload(tmp_path / "expired", 100)
    recent_path = create_upload(tmp_path / "recent", 0)
    delete_expired_uploads(tmp_path, 60)
    assert sorted(tmp_path.rglob("*")) == [recent_path.parent, recent_path]


def test_symbolic_links_are_not_followed(tmp_path):
    unrelated_path = create_upload(tmp_path / "unrelated", 100)
    (tmp_path / "uploads").mkdir()
    (tmp_path / "uploads/link").symlink_to(unrelated_path.parent)
    delete_expired_uploads(tmp_path / "uploads", 60)
    assert unrelated_path.exists()


def test_uploads_of_a_killed_server_expire_in_the_next_one(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    unrelated_path = create_upload(tmp_path / "cxr-demo-main", 100)
    with create_upload_directory() as first_directory:
        pass
    assert not first_directory.exists()
    orphaned_path = create_upload(first_directory / "digest", 100)
    with create_upload_directory():
        wait_until(lambda: not orphaned_path.exists())
    assert unrelated_path.exists()
