"""Class labels, tasks and display names."""

NORMAL_LABEL = "normal"
DEFAULT_CLASSES = ("covid", "pneumonia", "other", NORMAL_LABEL)

# The paper's tasks. The task "all" keeps every class of the loaded weights.
TASK_CLASSES = {"three": ["covid", "pneumonia", NORMAL_LABEL], "two": ["covid", NORMAL_LABEL]}
TASKS = ("all", *TASK_CLASSES)

MODEL_NAMES = ("unet", "wnet")
MODEL_DISPLAY_NAMES = {"unet": "U-Net", "wnet": "W-Net"}

# The input gate's first classes are orientations: index = quarter_turns + 4 * inverted.
UPRIGHT_INDEX = 0
ORIENTATION_COUNT = 8

# Its remaining classes are the reasons to reject an image.
OUT_OF_DISTRIBUTION = "out_of_distribution"
MULTIPLE_PANELS = "multiple_panels"
SINGLE_LUNG = "single_lung"
TRUNCATED_LUNGS = "truncated_lungs"
BLANKED_LUNGS = "blanked_lungs"
REJECTION_CLASSES = (
    OUT_OF_DISTRIBUTION,
    MULTIPLE_PANELS,
    SINGLE_LUNG,
    TRUNCATED_LUNGS,
    BLANKED_LUNGS,
)
