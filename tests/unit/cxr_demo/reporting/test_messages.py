import pytest

from cxr_demo.labels import DEFAULT_CLASSES
from cxr_demo.models.config import TrainingRecord
from cxr_demo.reporting import messages
from tests.support.stub_results import create_configs, create_prediction, create_result

COVID = (0.8, 0.1, 0.05, 0.05)
NORMAL = (0.05, 0.05, 0.1, 0.8)
WEAK_COVID = (0.4, 0.3, 0.2, 0.1)
TUBERCULOSIS = (0.09, 0.1, 0.8, 0.01)


@pytest.mark.parametrize(
    ("unet", "wnet", "expected_tone", "expected_headline"),
    [
        (COVID, COVID, "agree", "The models agree: COVID-19."),
        (NORMAL, NORMAL, "agree", "The models agree: Normal."),
        (
            COVID,
            NORMAL,
            "disagree",
            "The models disagree: the U-Net says COVID-19 and the W-Net says Normal.",
        ),
        (
            WEAK_COVID,
            COVID,
            "inconclusive",
            "No shared verdict: the U-Net is inconclusive and the W-Net says COVID-19.",
        ),
        (
            NORMAL,
            WEAK_COVID,
            "inconclusive",
            "No shared verdict: the U-Net says Normal and the W-Net is inconclusive.",
        ),
        (WEAK_COVID, WEAK_COVID, "inconclusive", "Both models are inconclusive."),
    ],
)
def test_describe_agreement(unet, wnet, expected_tone, expected_headline):
    agreement = messages.describe_agreement(create_result(unet, wnet), DEFAULT_CLASSES)
    assert agreement == (expected_tone, expected_headline)


@pytest.mark.parametrize(
    ("stage_link", "logit_weights", "expected_ending"),
    [
        ("roi", (0.5, 0.5), "is the U-Net, whose logits it averages with its own."),
        ("roi_features", (0, 1), "is the U-Net, whose features it reads."),
        ("roi", (0, 1), "is the U-Net."),
    ],
)
def test_shared_parts_follow_the_config(stage_link, logit_weights, expected_ending):
    configs = create_configs(stage_link=stage_link, logit_weights=logit_weights)
    sentence = messages.describe_shared_parts(configs, shares_first_stage=True)
    assert "they share their training data" in sentence and sentence.endswith(expected_ending)


def test_message_for_separate_models_mentions_no_shared_stage():
    configs = create_configs()
    assert "first stage" not in messages.describe_shared_parts(configs, shares_first_stage=False)
    training = TrainingRecord(image_counts={"another clinic": 5})
    configs["unet"] = configs["unet"].model_copy(update={"training": training})
    assert messages.describe_shared_parts(configs, shares_first_stage=False) == ""


@pytest.mark.parametrize(
    ("label", "classes", "expected_name"),
    [
        ("pneumonia", DEFAULT_CLASSES, "Other pneumonia"),
        ("pneumonia", ["normal", "pneumonia"], "Pneumonia"),
        ("pneumonia", ["covid", "normal", "pneumonia"], "Pneumonia"),
        ("other", DEFAULT_CLASSES, "Other finding"),
        ("other", ["tb", "other"], "Other"),
        ("covid", ["covid", "normal"], "COVID-19"),
        ("pH probe", ["pH probe", "none"], "PH probe"),
    ],
)
def test_class_display_name_depends_on_the_weights(label, classes, expected_name):
    assert messages.get_class_display_name(label, classes) == expected_name


@pytest.mark.parametrize(
    ("probability", "expected_text"),
    [(0, "<1%"), (0.005, "<1%"), (0.006, "1%"), (0.994, "99%"), (0.995, ">99%"), (1, ">99%")],
)
def test_probability_is_never_shown_as_certain(probability, expected_text):
    assert messages.format_probability(probability) == expected_text


def test_threshold_is_stated_only_for_the_model_below_it():
    assert messages.describe_thresholds(create_result(COVID, WEAK_COVID)) == (
        "The W-Net gives no verdict below 50.0%, and its top class has 40.0%."
    )
    assert messages.describe_thresholds(create_result(COVID)) == ""


def test_explanation_states_the_threshold():
    inconclusive = messages.explain_prediction(create_prediction(WEAK_COVID), DEFAULT_CLASSES)
    assert "40.0%, which is below this model's threshold of 50.0%" in inconclusive
    conclusive = messages.explain_prediction(create_prediction(COVID), DEFAULT_CLASSES)
    assert "Below 50.0% it would be inconclusive" in conclusive and "cannot confirm" in conclusive


def test_explanation_of_custom_classes_has_no_caveat_and_no_unreachable_threshold():
    classes = ["normal", "pneumonia"]
    explanation = messages.explain_prediction(create_prediction((0.1, 0.9), classes), classes)
    assert explanation == "The model puts 90% on “Pneumonia”."


def test_explanation_names_the_classes_that_a_task_leaves_out():
    prediction = create_result(TUBERCULOSIS).restrict_to_task("two").models["wnet"]
    assert messages.format_verdict(prediction, DEFAULT_CLASSES) == "Inconclusive"
    explanation = messages.explain_prediction(prediction, DEFAULT_CLASSES)
    assert "leaves out “Other pneumonia”, “Other finding”, where the model puts 90%" in explanation
    assert "threshold" not in explanation


@pytest.mark.parametrize(
    ("probabilities", "classes", "expected_tone"),
    [
        (COVID, DEFAULT_CLASSES, "abnormal"),
        (NORMAL, DEFAULT_CLASSES, "normal"),
        (WEAK_COVID, DEFAULT_CLASSES, "inconclusive"),
        ((0.9, 0.1), ["clear", "hazy"], "neutral"),
    ],
)
def test_verdict_tone(probabilities, classes, expected_tone):
    prediction = create_prediction(probabilities, classes)
    assert messages.get_verdict_tone(prediction, classes) == expected_tone
