"""Normalize the labels, split names, ages and boxes that datasets provide."""

import re
from collections.abc import Collection, Iterable, Mapping

from cxr_demo.errors import CxrError
from cxr_demo.labels import NORMAL_LABEL
from cxr_demo.transforms import Box

from ..csv_reader import Record
from ..manifest import SPLITS, normalize_value

MIN_ADULT_AGE_YEARS = 18
SPLIT_ALIASES = {name: name for name in SPLITS} | {
    "training": "train",
    "valid": "val",
    "validation": "val",
    "testing": "test",
}
_SPLIT_WORD = re.compile(
    rf"(?<![a-z])({'|'.join(SPLIT_ALIASES)})(?:[ _-]?(?:set|data|dataset|images|split))?(?![a-z])"
)


def infer_splits(names: Iterable[str]) -> dict[str, str]:
    """Return the split by name, for those lower-case file or directory names that state one.

    A name such as "test" or "test_set" always does. A name that only contains a split, such as
    "chest_test", does if another name has a different split.
    """
    splits = {}
    for name in names:
        if len(matches := {SPLIT_ALIASES[word] for word in _SPLIT_WORD.findall(name)}) == 1:
            splits[name] = matches.pop()
    if len(set(splits.values())) > 1:
        return splits
    return {name: split for name, split in splits.items() if _SPLIT_WORD.fullmatch(name)}


def remove_split_word(name: str) -> str:
    """Return a lower-case name without its split: "chest_test" gives "chest"."""
    return _SPLIT_WORD.sub("", name).strip(" _-")


def split_label(text: str) -> list[str]:
    """Return the sorted, normalized parts of a multi-label value such as "Edema|Effusion"."""
    parts = {
        normalize_value(part).rstrip(".")
        for part in re.split(r"[|;]|,(?!\d)|(?<=\S) ?\+ ?(?=\w)", text)
    }
    return sorted({"covid" if re.fullmatch(r"covid[-_ ]?19", p) else p for p in parts if p})


def normalize_label(text: str) -> str:
    """Return one spelling for equal labels: "B | a" and "a|b" both give "a|b"."""
    return "|".join(split_label(text))


def map_label(label: str, label_map: Mapping[str, str]) -> str:
    """Normalize `label` and map it as a whole, or else part by part. Empty means excluded."""
    label_map = {normalize_label(old): normalize_label(new) for old, new in label_map.items()}
    if (label := normalize_label(label)) in label_map:
        return label_map[label]
    return normalize_label("|".join(label_map.get(part, part) for part in split_label(label)))


def classify_findings(finding_names: Collection[str]) -> str:
    """Return the default class of an image that has exactly these findings."""
    if "pneumonia" in finding_names or "consolidation" in finding_names:
        return "pneumonia"
    return "other" if finding_names else NORMAL_LABEL


def encode_findings(finding_names: Collection[str]) -> dict[str, bool]:
    """Return the bundled models' findings for an image that has exactly these findings.

    The collections that list findings do not report tuberculosis, so it is assumed absent.
    """
    names = ("atelectasis", "cardiomegaly", "edema", "effusion", "pneumothorax", "tuberculosis")
    has_nodule_or_mass = "nodule" in finding_names or "mass" in finding_names
    return {name: name in finding_names for name in names} | {"nodule_or_mass": has_nodule_or_mass}


def parse_age_group(age: str) -> str:
    """Return "child" or "adult" for an age such as "45", "045Y" or "6 months", or else ""."""
    match = re.fullmatch(r"(\d+)(?:[.,]\d+)?\+? ?(?:y.*|([mwd]).*)?", age.lower())
    if not match:
        return ""
    years = int(match[1]) / {None: 1, "m": 12, "w": 52, "d": 365}[match[2]]
    return "child" if years < MIN_ADULT_AGE_YEARS else "adult"


def convert_pixel_box(pixel_box: Iterable[float], image_size: int, location: str) -> Box:
    """Return (x, y, width, height) in a square image as corner fractions, clipped to 0..1."""
    x, y, width, height = pixel_box
    x0, y0, x1, y1 = (min(1, max(0, v / image_size)) for v in (x, y, x + width, y + height))
    if x0 >= x1 or y0 >= y1:
        raise CxrError(
            f"{location}: the box {(x, y, width, height)} has no area in a {image_size} px image."
        )
    return x0, y0, x1, y1


def parse_pixel_box(record: Record, columns: Iterable[str], image_size: int) -> Box:
    """Apply `convert_pixel_box` to the x, y, width and height `columns` of `record`."""
    return convert_pixel_box(map(record.parse_number, columns), image_size, record.location)
