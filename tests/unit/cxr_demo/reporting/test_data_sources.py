from cxr_demo.reporting.data_sources import list_unseen_sources
from tests.support.evaluation import make_metrics, make_samples


def test_no_source_or_hospital_that_any_weights_saw_is_unseen():
    sources = ("clinic", "hannover", "nih", "openi")
    samples = [make_samples(1, "normal", "normal", source=source)[0] for source in sources]
    metrics = make_metrics(trained_sources=("clinic", "rsna"), external=samples)
    metrics.inherited_image_counts = {"hannover": 5}
    assert list_unseen_sources(metrics, "external") == ["openi"]


def test_unsplit_images_are_not_claimed_to_be_unseen():
    assert list_unseen_sources(make_metrics(all=make_samples(1, "normal", "normal")), "all") == []
