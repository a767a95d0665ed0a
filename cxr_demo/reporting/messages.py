"""Display names and the sentences that explain a result, for the page, reports and the CLI."""

from collections.abc import Collection, Mapping
from typing import Literal, NamedTuple

from cxr_demo.labels import DEFAULT_CLASSES, MODEL_DISPLAY_NAMES, NORMAL_LABEL
from cxr_demo.models.config import ModelConfig
from cxr_demo.results import MAX_EXCLUDED_PROBABILITY, Prediction, Result

NOT_FOR_DIAGNOSIS = "For research and teaching, not for diagnosis."
DEMONSTRATION_NOTICE = (
    "Demonstration weights: trained on the paper's data, they tell adults from children rather "
    "than disease from health."
)
ENCODER_CAM_NOTE = (
    "An encoder CAM is not confined to the lungs, so it can expose a shortcut. It is scaled to its "
    "own peak, so even an unlikely class has a bright spot. A W-Net's covers only the crop that "
    "its second stage reads."
)
LIMITS = (
    "The models read one frontal X-ray at low resolution, and know nothing else of the patient.",
    "Probabilities are calibrated for the training data's mix of classes, not for any clinic's.",
    "A heatmap shows where in the lungs a model found its evidence. It does not outline disease.",
)
TASK_TITLES = {"all": "All classes", "three": "Three classes", "two": "Two classes"}

# These names and caveats hold only for weights with exactly DEFAULT_CLASSES.
_DEFAULT_CLASS_NAMES = {"pneumonia": "Other pneumonia", "other": "Other finding"}
_DEFAULT_CLASS_CAVEATS = {
    "covid": "An X-ray cannot confirm COVID-19: other pneumonias look much the same.",
    "pneumonia": "COVID-19 can look the same on an X-ray.",
    "other": "“Other finding” is abnormal but not pneumonia, such as fluid, a nodule, scarring, "
    "tuberculosis or a large heart.",
    NORMAL_LABEL: "This does not rule out disease: the models miss small nodules, mild "
    "tuberculosis and early COVID-19.",
}


class Agreement(NamedTuple):
    """How the two verdicts relate. `tone` is "inconclusive" if either verdict is."""

    tone: Literal["agree", "disagree", "inconclusive"]
    headline: str


def get_class_display_name(label: str, classes: Collection[str]) -> str:
    """Return the display name of `label`, given all `classes` of the weights (not of one task)."""
    if label == "covid":
        return "COVID-19"
    if set(classes) == set(DEFAULT_CLASSES) and label in _DEFAULT_CLASS_NAMES:
        return _DEFAULT_CLASS_NAMES[label]
    return label[:1].upper() + label[1:]


def get_finding_display_name(finding: str) -> str:
    """Return the display name of a key of `Result.findings`."""
    return finding[:1].upper() + finding[1:].replace("_", " ")


def format_probability(probability: float) -> str:
    """Format `probability` in [0, 1] as a whole percentage that is never 0% or 100%."""
    if probability <= 0.005:
        return "<1%"
    return ">99%" if probability >= 0.995 else f"{probability:.0%}"


def format_verdict(prediction: Prediction, classes: Collection[str]) -> str:
    """Return "Inconclusive", or the display name of the predicted class."""
    if prediction.inconclusive:
        return "Inconclusive"
    return get_class_display_name(prediction.label, classes)


def get_verdict_tone(prediction: Prediction, classes: Collection[str]) -> str:
    """Return the verdict's CSS class. Without a normal class, no class is known to be abnormal."""
    if prediction.inconclusive:
        return "inconclusive"
    if NORMAL_LABEL not in classes:
        return "neutral"
    return "normal" if prediction.label == NORMAL_LABEL else "abnormal"


def describe_agreement(result: Result, classes: Collection[str]) -> Agreement:
    """Compare the verdicts of a result whose status is "ok"."""
    inconclusive_flags = [prediction.inconclusive for prediction in result.models.values()]
    if all(inconclusive_flags):
        return Agreement("inconclusive", "Both models are inconclusive.")
    clauses = " and ".join(
        f"the {MODEL_DISPLAY_NAMES[name]} is inconclusive"
        if prediction.inconclusive
        else f"the {MODEL_DISPLAY_NAMES[name]} says {format_verdict(prediction, classes)}"
        for name, prediction in result.models.items()
    )
    if any(inconclusive_flags):
        return Agreement("inconclusive", f"No shared verdict: {clauses}.")
    if not result.agree:
        return Agreement("disagree", f"The models disagree: {clauses}.")
    verdict = format_verdict(result.models["wnet"], classes)
    return Agreement("agree", f"The models agree: {verdict}.")


def describe_shared_parts(configs: Mapping[str, ModelConfig], shares_first_stage: bool) -> str:
    """Say what the two models have in common, or return "" if nothing is known to be shared."""
    unet_config, wnet_config = configs["unet"], configs["wnet"]
    clauses = []
    if unet_config.training.image_counts.keys() & wnet_config.training.image_counts.keys():
        clauses.append("they share their training data")
    if shares_first_stage:
        clause = "the W-Net's first stage is the U-Net"
        if wnet_config.stage_logit_weights[0]:
            clause += ", whose logits it averages with its own"
        elif wnet_config.stage_link != "roi":
            clause += ", whose features it reads"
        clauses.append(clause)
    return f"Not independent opinions: {', and '.join(clauses)}." if clauses else ""


def describe_thresholds(result: Result) -> str:
    """State the confidence threshold of each model whose top probability is below it."""
    return " ".join(
        f"The {MODEL_DISPLAY_NAMES[name]} gives no verdict below "
        f"{prediction.confidence_threshold:.1%}, and its top class has {top_probability:.1%}."
        for name, prediction in result.models.items()
        if (top_probability := prediction.probabilities[prediction.label])
        < prediction.confidence_threshold
    )


def explain_prediction(prediction: Prediction, classes: Collection[str]) -> str:
    """Explain one verdict: its probability, the threshold, and the class's caveat."""
    probability = prediction.probabilities[prediction.label]
    class_name = get_class_display_name(prediction.label, classes)
    threshold = f"{prediction.confidence_threshold:.1%}"
    excluded_classes = ", ".join(
        f"“{get_class_display_name(label, classes)}”"
        for label in classes
        if label not in prediction.probabilities
    )
    exclusion = (
        f"This task leaves out {excluded_classes}, where the model puts "
        f"{format_probability(prediction.excluded_probability)}."
    )
    if prediction.excluded_probability > MAX_EXCLUDED_PROBABILITY:
        return (
            f"{exclusion} Above {MAX_EXCLUDED_PROBABILITY:.0%} the result is inconclusive, so that "
            "the image is not forced into a class that does not fit. The bars share out the rest."
        )
    if prediction.inconclusive:
        sentences = [
            f"The top class, “{class_name}”, has {probability:.1%}, which is below this model's "
            f"threshold of {threshold}."
        ]
    else:
        sentences = [f"The model puts {format_probability(probability)} on “{class_name}”."]
        if prediction.confidence_threshold > 1 / len(prediction.probabilities):
            sentences.append(f"Below {threshold} it would be inconclusive.")
        if set(classes) == set(DEFAULT_CLASSES):
            sentences.append(_DEFAULT_CLASS_CAVEATS[prediction.label])
    return " ".join([*sentences, exclusion] if excluded_classes else sentences)
