from cxr_demo.reporting.data_sources import DATA_SOURCES
from tests.support.evaluation import make_metrics, make_samples
from train.evaluation.model_card import format_model_card


def test_card_credits_each_collection_and_lists_unserved_findings():
    metrics = make_metrics(trained_sources=DATA_SOURCES, test=make_samples(2, "covid", "covid"))
    metrics.unserved_findings = ["nodule_or_mass"]
    card = format_model_card(metrics, {})
    assert card.startswith("---\nlicense: cc-by-nc-sa-4.0\n")
    for source in DATA_SOURCES.values():
        assert f"Credit: {source.credit}. Terms: {source.terms}." in card
    assert "trained but are not served: nodule or mass." in card
    assert "emonstration" not in card


def test_demonstration_card_says_so_and_scores_a_class_that_it_lacks():
    classes = ["covid", "pneumonia", "normal"]
    samples = make_samples(12, "normal", "covid", classes=classes, source="montgomery")
    samples += make_samples(10, "other", "covid", classes=classes, source="montgomery")
    metrics = make_metrics(classes, external=samples)
    metrics.is_demonstration = True
    card = format_model_card(metrics, {})
    assert "# A U-Net and a W-Net for chest X-rays: a demonstration of a shortcut" in card
    assert "W-Net: Healthy adults at new hospitals called COVID-19: 12 of 12 (100%)" in card
    assert "| montgomery: Other finding | 10/10, 100% (72–100) |" in card


def test_class_and_source_names_stay_text():
    classes = ["<b>a|b", "normal"]
    samples = make_samples(12, classes[0], "normal", classes=classes, source="[x](y)")
    card = format_model_card(make_metrics(classes, test=samples), {})
    assert r"\<b\>a\|b" in card and r"\[x\](y)" in card
    assert "<b>" not in card and "[x]" not in card
