import re
from datetime import datetime

from cxr_demo.reporting.report import render_report
from tests.support.stub_results import create_analyzer, create_result

COVID = (0.8, 0.1, 0.05, 0.05)


def test_report_is_dated_self_contained_and_anonymous():
    start_time = datetime.now().astimezone().replace(microsecond=0)
    html = render_report(create_result(COVID), create_analyzer())
    assert datetime.fromisoformat(re.search('datetime="(.*?)"', html)[1]) >= start_time
    assert "0123abcd" in html and "patient-name" not in html
    assert {url[:5] for url in re.findall('(?:href|src)="(.*?)"', html)} == {"data:", "#xray"}
    assert "Named findings" not in html and "Demonstration" not in html


def test_report_shows_findings_and_opaque_fractions():
    result = create_result(COVID, findings={"effusion": 0.62})
    html = render_report(result, create_analyzer(finding_thresholds={"effusion": 0.3}))
    assert "Also flagged: Effusion." in html and "62%" in html and "34%" in html


def test_report_marks_demonstration_weights():
    html = render_report(create_result(COVID), create_analyzer(is_demonstration=True))
    assert "Demonstration weights" in html and html.count(">Demonstration<") == 2


def test_report_escapes_class_names_and_the_caption():
    classes = ['"><script>', "clear"]
    result = create_result((0.9, 0.1), classes=classes)
    html = render_report(result, create_analyzer(classes), caption="<script>")
    assert "<script>" not in html and "&lt;script&gt;" in html
