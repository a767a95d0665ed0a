"""The public image collections: their names, credits and terms, and which ones training saw."""

from dataclasses import dataclass

from cxr_demo.models.metrics import UNSPLIT, Metrics


@dataclass(frozen=True)
class DataSource:
    name: str
    credit: str
    terms: str


_NIH_SOURCES = {"nih", "rsna", "rsna299"}  # three collections from one hospital
_LUNG_MASKS = "lung masks by CloudFactory's annotators for V7 Labs"
DATA_SOURCES = {
    "cohen": DataSource(
        "COVID-19 Image Data Collection",
        f"Cohen et al. 2020, arXiv:2003.11597; {_LUNG_MASKS}",
        "by image, mostly CC BY-NC-SA and some unstated; masks CC BY 4.0",
    ),
    "hannover": DataSource(
        "Hannover COVID-19 Image Repository", "Hannover Medical School", "CC BY 3.0"
    ),
    "kermany": DataSource(
        "Kermany's pediatric collection",
        f"Kermany, Zhang and Goldbaum 2018; {_LUNG_MASKS}",
        "CC BY 4.0",
    ),
    "rsna": DataSource(
        "RSNA Pneumonia Detection Challenge",
        "Radiological Society of North America, Shih et al. 2019, on NIH ChestX-ray8 "
        "(Wang et al. 2017)",
        "RSNA's terms, with attribution",
    ),
    "rsna299": DataSource(
        "RSNA images at 299 px",
        "the RSNA challenge's images, by way of the COVID-19 Radiography Database "
        "(Chowdhury et al. 2020; Rahman et al. 2021)",
        "RSNA's terms, with attribution",
    ),
    "nih": DataSource(
        "NIH ChestX-ray14",
        "NIH Clinical Center, Wang et al. 2017, https://nihcc.app.box.com/v/ChestXray-NIHCC",
        "unrestricted, with a link, acknowledgement and citation",
    ),
    "covidgr": DataSource(
        "COVIDGR-1.0",
        "Hospital Universitario Clínico San Cecilio, Tabik et al. 2020",
        "offered to the scientific community with citation; no license stated",
    ),
    "tbx11k": DataSource(
        "TBX11K tuberculosis collection",
        "Liu et al. 2020",
        "third parties give both CC BY 4.0 and CC BY-NC-SA",
    ),
    "delhi": DataSource(
        "Delhi tuberculosis sets DA and DB",
        "Chauhan et al. 2014",
        "CC BY 4.0 according to torchxrayvision",
    ),
    "pakistan": DataSource(
        "Pakistan chest X-ray collection",
        "Kiran and Jabeen, doi:10.17632/8j2g3csprk.2",
        "CC BY 4.0 according to third parties",
    ),
    "cid22": DataSource("CID22 photographs", "Cloudinary", "CC BY-SA 4.0"),
    "iqothnccd": DataSource("IQ-OTH/NCCD CT slices", "IQ-OTH/NCCD", "CC BY 4.0"),
    "montgomery": DataSource(
        "Montgomery County tuberculosis set",
        "US National Library of Medicine, Jaeger et al. 2014",
        "research only",
    ),
    "openi": DataSource(
        "Open-i Indiana University collection",
        "Indiana University and the US National Library of Medicine, Demner-Fushman et al. 2016",
        "CC BY-NC-ND 4.0",
    ),
    "figure1": DataSource(
        "Figure 1 COVID-19 data initiative", "Chung et al., COVID-Net", "research only"
    ),
    "actualmed": DataSource(
        "Actualmed COVID-19 data initiative", "Chung et al., COVID-Net", "research only"
    ),
}
LICENSE_LEGEND = (
    "CC is a Creative Commons license: BY requires credit, NC forbids commercial use, SA requires "
    "the same license on derived work, and ND forbids sharing derived work."
)


def get_source_display_name(source: str) -> str:
    """Return a public collection's full name with its key, or a user's source unchanged."""
    return f"{DATA_SOURCES[source].name} ({source})" if source in DATA_SOURCES else source


def list_unseen_sources(metrics: Metrics, split_name: str) -> list[str]:
    """List the split's sources from hospitals that no model or initial weights trained on.

    Images given without a split are never unseen: their source is only a directory name.
    """
    trained_sources = {*metrics.training_image_counts, *metrics.inherited_image_counts}
    if trained_sources & _NIH_SOURCES:
        trained_sources |= _NIH_SOURCES
    if split_name == UNSPLIT or not trained_sources:
        return []
    return [name for name in metrics.splits[split_name].sources if name not in trained_sources]


def list_source_credits(metrics: Metrics) -> list[str]:
    """Return one sentence for each source used in training or evaluation: use, credit, terms."""
    uses = {
        source: "evaluation only"
        for split in metrics.splits.values()
        for source in (*split.sources, *split.gate.non_frontal_rejected_by_source)
    }
    for image_counts, role in (
        (metrics.inherited_image_counts, "training images of the initial weights"),
        (metrics.training_image_counts, "training images"),
    ):
        uses |= {source: f"{count:,} {role}" for source, count in image_counts.items()}
    credits = []
    for source, use in sorted(uses.items()):
        details = DATA_SOURCES.get(source)
        credit = f" Credit: {details.credit}. Terms: {details.terms}." if details else ""
        credits.append(f"{get_source_display_name(source)}: {use}.{credit}")
    return credits
