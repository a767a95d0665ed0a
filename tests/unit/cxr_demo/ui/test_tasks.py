import pytest

from cxr_demo.labels import DEFAULT_CLASSES
from cxr_demo.ui.tasks import get_classes_by_task


@pytest.mark.parametrize(
    ("classes", "expected_tasks"),
    [
        (DEFAULT_CLASSES, ["all", "three", "two"]),
        (["covid", "pneumonia", "normal"], ["all", "two"]),
        (["normal", "pneumonia"], ["all"]),
    ],
)
def test_only_tasks_that_restrict_the_classes_are_offered(classes, expected_tasks):
    assert list(get_classes_by_task(classes)) == expected_tasks
