"""The model card: a README for the weights, generated from their configs and metrics."""

import re
from collections.abc import Iterable, Mapping

from cxr_demo.labels import MODEL_DISPLAY_NAMES
from cxr_demo.models.config import ModelConfig
from cxr_demo.models.metrics import Metrics
from cxr_demo.models.serialization import FIGURE_FILE_NAMES
from cxr_demo.reporting import data_sources, messages, metric_summary
from cxr_demo.reporting.metric_formatting import SPLIT_TITLES, describe_split, list_split_names
from cxr_demo.reporting.metric_tables import Table, build_split_tables

WEIGHTS_LICENSE = "cc-by-nc-sa-4.0"
_DEMONSTRATION_TEXT = (
    "`python -m train replicate` trained these weights to repeat the paper's experiment. In its "
    "data every COVID-19 image is of an adult, and every other image is of a young child from "
    "another hospital. A model can score well there by recognizing the collection. Use these "
    "weights only to show that shortcut."
)
_STAGE_LINKS = {
    "roi": "The second stage reads a crop of the lungs.",
    "roi_features": "The second stage reads a crop of the lungs and the first decoder's features.",
    "pooled_features": "The first decoder's output is pooled into the second encoder.",
}


def format_model_card(metrics: Metrics, configs: Mapping[str, ModelConfig]) -> str:
    """Return the card as Markdown, with the Hub's front matter. `configs` is by model name."""
    paragraphs = metric_summary.summarize_metrics(metrics)
    title = "A U-Net and a W-Net for chest X-rays"
    blocks = [
        f"---\nlicense: {WEIGHTS_LICENSE}\npipeline_tag: image-classification\n"
        "tags: [chest-x-ray, u-net, grad-cam, cxr-demo]\n---",
        f"# {title}{': a demonstration of a shortcut' if metrics.is_demonstration else ''}",
        f"{messages.NOT_FOR_DIAGNOSIS} Version `{metrics.version}`. "
        f"Classes: {_escape(', '.join(metrics.classes))}. License: CC BY-NC-SA 4.0. "
        "Load the weights with `cxr-demo serve --weights DIR_OR_HUB_ID`.",
    ]
    if metrics.is_demonstration:
        blocks += [f"**{messages.DEMONSTRATION_NOTICE}**", _DEMONSTRATION_TEXT]
        blocks.append(
            _format_list(
                f"{display_name}: {measure}: {value}"
                for name, display_name in MODEL_DISPLAY_NAMES.items()
                for measure, value in metric_summary.summarize_paper_scores(metrics, name)
            )
        )
    blocks += [
        "## Summary",
        *(f"**{heading}.** {_escape(text)}" for heading, text in paragraphs.items()),
        "## Limits",
        _format_list([*metric_summary.list_known_failures(metrics), *messages.LIMITS]),
        "## Networks",
        "\n".join(f"- {_describe_network(name, config)}" for name, config in configs.items()),
        "## Results",
        "Measured by `python -m train evaluate`, through the path that the app serves. "
        "[Terms](#terms) defines the measures. `metrics.json` also has the scores by view and "
        "age group.",
    ]
    for name in list_split_names(metrics):
        blocks += [f"### {SPLIT_TITLES[name]} (`{name}`)", _escape(describe_split(metrics, name))]
        blocks += map(format_markdown_table, build_split_tables(metrics, name))
    blocks += [
        "### Figures",
        *(f"![{name.removesuffix('.png')}]({name})" for name in FIGURE_FILE_NAMES),
        "## Data",
        _format_list(data_sources.list_source_credits(metrics)),
        data_sources.LICENSE_LEGEND,
        "## Terms",
        _format_list(f"{term}: {text}" for term, text in metric_summary.GLOSSARY.items()),
    ]
    return "\n\n".join(filter(None, blocks)) + "\n"


def format_markdown_table(table: Table) -> str:
    """Return the table as Markdown, under its title in bold, with every cell escaped."""
    lines = [table.header, ["---"] * len(table.header), *table.rows]
    body = "\n".join(f"| {' | '.join(map(_escape, cells))} |" for cells in lines)
    return f"**{table.title}**\n\n{body}"


def _describe_network(name: str, config: ModelConfig) -> str:
    stages = ", then ".join(f"`{s.encoder}` at {s.input_size} px" for s in config.stages)
    sentences = [f"{MODEL_DISPLAY_NAMES[name]}: {stages}."]
    if config.stage_link:
        sentences.append(_STAGE_LINKS[config.stage_link])
    if config.shared_first_stage_sha256:
        sentences.append("Its first stage is the U-Net, whose weights are stored once.")
    if len(config.stages) > 1 and config.stage_logit_weights[0]:
        sentences.append("Its logits are averaged over both stages.")
    threshold = config.confidence_threshold
    return " ".join([*sentences, f"A top probability below {threshold:.3f} is inconclusive."])


def _format_list(items: Iterable[str]) -> str:
    return "\n".join(f"- {_escape(item)}" for item in items)


def _escape(text: str) -> str:
    """Escape Markdown and HTML, so that users' class and source names stay text."""
    return re.sub(r"([\\`*_\[\]<>|&~$])", r"\\\1", " ".join(text.split()))
