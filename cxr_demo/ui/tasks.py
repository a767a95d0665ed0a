"""The tasks that the page offers for a set of weights."""

from collections.abc import Sequence

from cxr_demo.labels import TASK_CLASSES
from cxr_demo.results import get_task_classes


def get_classes_by_task(classes: Sequence[str]) -> dict[str, list[str]]:
    """Return "all", and each of the paper's tasks that is a proper subset of `classes`."""
    tasks = [task for task, subset in TASK_CLASSES.items() if set(subset) < set(classes)]
    return {task: get_task_classes(task, classes) for task in ["all", *tasks]}
