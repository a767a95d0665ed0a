"""Plot a run's training loss and validation scores."""

import io

from matplotlib.figure import Figure

from .checkpoint import History


def render_curves(history: History, title: str) -> bytes:
    """Return a PNG with the loss on the left and the validation scores on the right."""
    figure = Figure((8, 3), layout="constrained")
    loss_axes, score_axes = figure.subplots(1, 2)
    steps = [scores["step"] for scores in history]
    for name in [name for name in history[0] if name != "step"]:
        axes = loss_axes if name == "loss" else score_axes
        axes.plot(steps, [scores[name] for scores in history], "o-", label=name.replace("_", " "))
        axes.set_xlabel("step")
        axes.legend()
    figure.suptitle(title)
    figure.savefig(stream := io.BytesIO(), format="png")
    return stream.getvalue()
