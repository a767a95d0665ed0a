from tests.support.evaluation import CLASSES, make_samples
from train.evaluation.cohorts import score_cohorts, score_findings


def score_wnet_cohorts(samples):
    cohorts, subgroups = score_cohorts([s.predictions["wnet"] for s in samples], CLASSES)
    return {(c.source, c.label, c.subgroup): c for c in cohorts + subgroups}


def test_inconclusive_is_its_own_verdict_but_has_a_top_label():
    samples = make_samples(5, "covid", "covid") + make_samples(1, "covid", None)
    samples += make_samples(3, "covid", "covid", inconclusive=True)
    cohort = score_wnet_cohorts(samples)["clinic", "covid", ""]
    assert (cohort.top_labels["covid"].count, cohort.abnormal.count) == (8, 8)
    counts = (cohort.verdicts["covid"].count, cohort.inconclusive.count, cohort.rejected.count)
    assert counts == (5, 3, 1)


def test_tuberculosis_is_ranked_against_its_own_collection():
    findings = {"tuberculosis": True}
    samples = make_samples(4, "other", "pneumonia", source="a", findings=findings)
    samples += make_samples(4, "other", "normal", source="a")
    samples += make_samples(4, "normal", "normal", source="a")
    samples += make_samples(4, "normal", "other", source="b")
    samples += make_samples(4, "other", "other", source="c", findings=findings)
    cohorts = score_wnet_cohorts(samples)
    assert cohorts["a", "other", "tuberculosis"].auc_against_normal.value == 1
    assert cohorts["a", "other", "tuberculosis"].abnormal.value == 1
    assert cohorts["a", "other", ""].auc_against_normal.value == 0.75
    assert cohorts["c", "other", "tuberculosis"].auc_against_normal is None


def test_severities_and_healthy_adults_are_subgroups():
    samples = make_samples(2, "normal", "covid", age_group="child")
    samples += make_samples(3, "normal", "normal")
    for image_count, severity in enumerate(("mild", "moderate", "severe"), 1):
        samples += make_samples(image_count, "covid", "covid", severity=severity)
    sizes = {key[2]: c.image_count for key, c in score_wnet_cohorts(samples).items() if key[2]}
    assert sizes == {
        "adults": 3,
        "severity mild": 1,
        "severity moderate": 2,
        "severity severe": 3,
        "severity moderate or severe": 5,
    }


def test_heatmap_coverage_is_averaged_by_disease():
    samples = make_samples(2, "normal", "normal")
    samples[0].predictions["wnet"].heatmap_coverage = {"covid": 0.8, "other": 0.0}
    samples[1].predictions["wnet"].heatmap_coverage = {"covid": 0.2, "other": 0.2}
    cohort = score_wnet_cohorts(samples)["clinic", "normal", ""]
    assert [estimate.value for estimate in cohort.heatmap_coverage.values()] == [0.5, 0.1]
    assert cohort.heatmap_covers_lungs.count == 1


def test_findings_skip_unknown_images_and_apply_the_threshold():
    samples = make_samples(2, "other", "other", findings={"effusion": True})
    samples += make_samples(2, "normal", "normal") + make_samples(1, "other", "other")
    for sample, probability in zip(samples, (0.9, 0.25, 0.2, 0.1, 0.95), strict=True):
        sample.findings = {"effusion": probability}
    scores = score_findings(samples, {"effusion": 0.3})["effusion"]["clinic"]
    assert (scores.image_count, scores.auc.value, scores.sensitivity.value) == (2, 1, 0.5)
    assert (scores.specificity.count, scores.specificity.sample_count) == (2, 2)
