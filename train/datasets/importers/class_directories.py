"""One directory per class: `[wrapper/][split/]class/[patient/]image`, with optional lung masks."""

import logging
import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

from cxr_demo.errors import CxrError
from cxr_demo.io.filesystem import walk_files
from cxr_demo.labels import NORMAL_LABEL

from ..manifest import NOT_FRONTAL_LABEL, ManifestRow
from .labels import infer_splits, normalize_label
from .options import ReadOptions

logger = logging.getLogger(__name__)

# Directory names that identify the class level. "other" is also a common subdirectory name.
KNOWN_LABELS = frozenset({NORMAL_LABEL, "covid", "pneumonia", NOT_FRONTAL_LABEL})
DOCUMENT_SUFFIXES = frozenset({".csv", ".json", ".md", ".txt", ".xls", ".xlsx", ".xml", ".zip"})
_MASK_DIRECTORY = re.compile(r"(lung[ _-]?)?masks?", re.IGNORECASE)
_MASK_STEM_SUFFIX = re.compile(r"[_-](lung[_-]?)?mask$", re.IGNORECASE)


def matches_layout(path: Path) -> bool:
    return path.is_dir()


def read_rows(root: Path, options: ReadOptions) -> Iterator[ManifestRow]:
    """Yield one row per image under `root`."""
    images, masks = [], []
    for file in list_files(root):
        directories = file.relative_to(root).parts[:-1]
        if file.suffix.lower() in DOCUMENT_SUFFIXES:
            logger.warning(f"{file}: skipped, because it is not an image.")
        elif _MASK_STEM_SUFFIX.search(file.stem) or any(
            map(_MASK_DIRECTORY.fullmatch, directories)
        ):
            masks.append(file)
        else:
            images.append(file)
    masks_by_image = _match_masks(root, images, masks)
    directory_names = {image: _list_directories(image, root) for image in images}
    splits_by_name = infer_splits(set().union(*directory_names.values()))
    hierarchies = {
        image: tuple(name for name in directory_names[image] if name not in splits_by_name)
        for image in images
    }
    known_labels = KNOWN_LABELS | set(map(normalize_label, options.label_map))
    wrappers = [] if options.label else _find_wrappers(root, {*hierarchies.values()}, known_labels)
    for image, hierarchy in hierarchies.items():
        depth = max((len(w) for w in wrappers if hierarchy[: len(w)] == w), default=0)
        names = (options.label, *hierarchy) if options.label else hierarchy[depth:]
        if not names:
            logger.warning(f"{image}: skipped, because it is not in a class directory.")
            continue
        splits = [splits_by_name[name] for name in directory_names[image] if name in splits_by_name]
        yield ManifestRow(
            image=image,
            label=names[0],
            split=splits[-1] if splits else "",
            patient=names[1] if len(names) > 1 else "",
            lung_mask=masks_by_image.get(image),
            location=str(image),
        )


def list_files(directory: Path) -> list[Path]:
    """Return the files under `directory` in sorted order, without hidden and system files."""
    return list(map(Path, walk_files(str(directory)))) if directory.is_dir() else []


def _list_directories(file: Path, root: Path) -> list[str]:
    """Return the lower-case directories from `root` to `file`, except "images" and "masks"."""
    names = (name.lower() for name in file.relative_to(root).parts[:-1])
    return [name for name in names if name != "images" and not _MASK_DIRECTORY.fullmatch(name)]


def _find_wrappers(
    root: Path,
    hierarchies: Collection[tuple[str, ...]],
    known_labels: Collection[str],
    prefix: tuple[str, ...] = (),
) -> list[tuple[str, ...]]:
    """Return the directories above the class level, such as the one that an archive adds.

    A directory is a wrapper if a known label is below it, or if it has no sibling and no image.
    """
    subtrees = defaultdict(set)
    for hierarchy in filter(None, hierarchies):
        subtrees[hierarchy[0]].add(hierarchy[1:])
    wrappers = []
    for name, subtree in subtrees.items():
        if normalize_label(name) in known_labels:
            continue
        descendants = {normalize_label(part) for hierarchy in subtree for part in hierarchy}
        if descendants.isdisjoint(known_labels):
            if len(subtrees) > 1 or () in subtree:
                continue
            children = sorted({hierarchy[0] for hierarchy in subtree})
            if len(children) > 1 and all(re.search(r"\d", child) for child in children):
                raise CxrError(
                    f"{root.joinpath(*prefix, name)}: its subdirectories, such as {children[0]!r}, "
                    "may be classes or patients. If they are classes, pass this directory as the "
                    f'path. If they are patients, pass --label-map "{name}={name}".'
                )
        wrapper = (*prefix, name)
        wrappers += [wrapper, *_find_wrappers(root, subtree, known_labels, wrapper)]
    return wrappers


def _match_masks(root: Path, images: Sequence[Path], masks: Sequence[Path]) -> dict[Path, Path]:
    """Pair each mask with the one image that has its stem and all of its directories."""
    images_by_stem = defaultdict(list)
    for image in images:
        images_by_stem[image.stem.lower()].append(image)
    masks_by_image = {}
    for mask in masks:
        directories = _list_directories(mask, root)
        stem = _MASK_STEM_SUFFIX.sub("", mask.stem).lower()
        candidates = {image: _list_directories(image, root) for image in images_by_stem[stem]}
        matches = [image for image, names in candidates.items() if names == directories] or [
            image for image, names in candidates.items() if set(directories) <= set(names)
        ]
        if len(matches) == 1:
            masks_by_image[matches[0]] = mask
        else:
            logger.warning(
                f"{mask}: this mask is ignored, because {len(matches)} images have its name. "
                "Give it the name and the subdirectories of one image."
            )
    return masks_by_image
