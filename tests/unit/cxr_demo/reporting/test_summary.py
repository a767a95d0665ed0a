from cxr_demo.reporting import summary
from tests.support.stub_results import create_analyzer, create_result

COVID = (0.8, 0.1, 0.05, 0.05)
NORMAL = (0.05, 0.05, 0.1, 0.8)


def test_findings_are_sorted_and_flagged_by_their_own_thresholds():
    result = create_result(COVID, findings={"effusion": 0.2, "cardiomegaly": 0.3})
    analyzer = create_analyzer(finding_thresholds={"effusion": 0.1, "cardiomegaly": 0.4})
    result_summary = summary.summarize_result(result, analyzer)
    assert [bar.title for bar in result_summary.findings] == ["Cardiomegaly", "Effusion"]
    assert result_summary.flagged_findings == ["Effusion"]


def test_shared_parts_accompany_only_an_agreement():
    (note,) = summary.summarize_result(create_result(COVID), create_analyzer()).notes
    assert note.startswith("Not independent opinions")
    result = create_result(COVID, NORMAL, message="Rotated.")
    assert summary.summarize_result(result, create_analyzer()).notes == ["Rotated."]


def test_track_record_is_quoted_only_for_the_task_that_was_measured(monkeypatch):
    monkeypatch.setattr(summary, "describe_track_record", lambda *_: "Right 9 of 10 times.")
    track_records = [
        summary.summarize_result(result, create_analyzer()).models[0].track_record
        for result in (create_result(COVID), create_result(COVID).restrict_to_task("two"))
    ]
    assert track_records == ["Right 9 of 10 times.", ""]
