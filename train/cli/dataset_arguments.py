"""Arguments that describe a dataset, shared by `import` and `evaluate`."""

import argparse
from pathlib import Path

from ..datasets.importers.options import LAYOUT_MODULES, ReadOptions


def parse_assignment(text: str) -> tuple[str, str]:
    """Parse "NAME=VALUE" into the lower-case name and the value, which may be empty."""
    name, separator, value = text.partition("=")
    if not name.strip() or not separator:
        raise argparse.ArgumentTypeError(f"{text!r} is not of the form NAME=VALUE")
    return name.strip().lower(), value.strip()


def add_dataset_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the arguments that `get_read_options` reads."""
    group = parser.add_argument_group("reading a dataset")
    group.add_argument(
        "--layout", choices=LAYOUT_MODULES, help="the layout (default: detected from each path)"
    )
    group.add_argument(
        "--source",
        type=str.lower,
        metavar="NAME",
        help="the source of every image (default: the collection or directory name)",
    )
    group.add_argument(
        "--label", metavar="NAME", help="the label of every image in a directory or table"
    )
    group.add_argument(
        "--label-map",
        type=parse_assignment,
        nargs="+",
        action="extend",
        default=[],
        metavar="OLD=NEW",
        help="rename labels, as in tuberculosis=other; an empty NEW skips those images",
    )
    group.add_argument(
        "--image-root",
        type=Path,
        metavar="DIR",
        help="the directory that holds a table's images (default: the table's directory)",
    )
    group.add_argument(
        "--column",
        type=parse_assignment,
        nargs="+",
        action="extend",
        default=[],
        metavar="ROLE=HEADER",
        help="choose a table's column, as in patient=MRN; an empty HEADER means none. Roles: "
        "image, label, patient, split, source, lung_mask, view, age, age_group, severity",
    )
    group.add_argument(
        "--findings",
        nargs="+",
        action="extend",
        default=[],
        metavar="HEADER",
        help="a table's finding columns: 1, 0 or empty for unknown, or lists such as a|b",
    )
    group.add_argument(
        "--patient-ids-per-source",
        action="store_true",
        help="treat equal patient identifiers in two sources of one table as two patients",
    )


def get_read_options(args: argparse.Namespace) -> ReadOptions:
    """Return the values of the arguments that `add_dataset_arguments` added."""
    return ReadOptions(
        layout=args.layout,
        source=args.source,
        label=args.label,
        label_map=dict(args.label_map),
        image_root=args.image_root,
        columns=dict(args.column),
        finding_columns=tuple(args.findings),
        patient_ids_per_source=args.patient_ids_per_source,
    )
