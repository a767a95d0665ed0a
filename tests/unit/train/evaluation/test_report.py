import csv
import io

from tests.support.evaluation import make_metrics, make_samples
from train.evaluation.report import format_predictions_csv, select_worst_errors


def test_predictions_have_one_row_per_image_and_no_formula():
    samples = make_samples(1, "covid", "other", source="=1+1") + make_samples(1, "normal", None)
    metrics = make_metrics(test=samples)
    metrics.finding_thresholds, samples[0].findings = {"effusion": 0.3}, {"effusion": 0.25}
    text = format_predictions_csv(samples, metrics)
    accepted, rejected = csv.DictReader(io.StringIO(text.removeprefix("\ufeff")))
    assert (accepted["true_label"], accepted["wnet_label"]) == ("covid", "other")
    assert (accepted["wnet_p_other"], accepted["finding_effusion"]) == ("0.850000", "0.250000")
    assert accepted["source"] == "'=1+1"
    assert (rejected["status"], rejected["wnet_p_normal"]) == ("rejected", "")


def test_worst_errors_are_the_most_confident_of_each_kind():
    misses, false_alarms = make_samples(6, "covid", "normal"), make_samples(1, "normal", "covid")
    misses[5].predictions["wnet"].probabilities[:] = (0, 0, 0, 1)
    other_samples = make_samples(1, "covid", "covid") + make_samples(1, "covid", None)
    errors = select_worst_errors(other_samples + misses + false_alarms)
    assert {kind: [sample.row for sample in group] for kind, group in errors.items()} == {
        "Misses": [misses[index].row for index in (5, 0, 1, 2)],
        "False alarms": [false_alarms[0].row],
    }
