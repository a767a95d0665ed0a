import pytest

from cxr_demo.labels import DEFAULT_CLASSES
from cxr_demo.results import Result
from cxr_demo.ui.batch_rows import list_filters, serialize_rows
from tests.support.stub_results import create_analyzer, create_result

COVID = (0.8, 0.1, 0.05, 0.05)
WEAK_COVID = (0.4, 0.3, 0.2, 0.1)
NORMAL = (0.05, 0.05, 0.1, 0.8)


def test_each_class_has_its_own_probability_column():
    rows = serialize_rows(create_result(COVID, NORMAL), create_analyzer())
    assert [cell["probability"] for cell in rows["all"]["cells"]] == [
        *(None, *COVID, None, *NORMAL, None)
    ]
    assert [cell["text"] for cell in rows["two"]["cells"][:5]] == ["COVID-19", "94%", "", "", "6%"]


@pytest.mark.parametrize(
    ("result", "expected_keys"),
    [
        (create_result(COVID), ["all", "class:covid"]),
        (create_result(COVID, NORMAL), ["all", "disagree", "class:normal"]),
        (create_result(COVID, WEAK_COVID), ["all", "disagree", "inconclusive"]),
        (create_result(WEAK_COVID), ["all", "inconclusive"]),
        (Result("a.png", "error", "Empty."), ["all", "error"]),
        (Result("a.png", "rejected", "A cat."), ["all", "rejected"]),
    ],
)
def test_row_matches_its_filters(result, expected_keys):
    row = serialize_rows(result, create_analyzer())["all"]
    assert row["filters"]["wnet"] == expected_keys
    assert set(expected_keys) <= {
        batch_filter.key for batch_filter in list_filters(DEFAULT_CLASSES)
    }
    assert len(row["cells"]) == 2 * (1 + len(DEFAULT_CLASSES)) + 1
