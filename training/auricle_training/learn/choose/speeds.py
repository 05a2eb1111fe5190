"""Tries faster and slower copies of the clips. A label can mean a speed, so they can do harm."""

from collections.abc import Callable

from auricle_training.learn.choose.branches import Quality
from auricle_training.learn.fit import Fit, Run
from auricle_training.prepare.variations import add_speeds


def try_speeds(run: Run, before: Fit, fit_again: Callable[[], Fit]) -> Fit:
    """The better fit. The copies stay among the examples only if it has learnt them."""
    plan, count = run.plan, len(run.plan.examples.windows)
    # Copies keep their clips' lengths, so they would make length tell the labels apart again.
    if plan.examples.evened or not len(before.held_out.windows):
        return before
    add_speeds(plan.examples, plan.sides.train, plan.options.seed)
    after = fit_again()
    old, new = (Quality.held_out(plan, fit).loss for fit in (before, after))
    run.progress.say(
        f"Faster and slower copies of the clips take the held-out loss from {old:.3f} to "
        f"{new:.3f}, so they are {'kept' if new < old else 'left out'}."
    )
    if new < old:
        return after
    plan.examples.keep_first(count)
    return before
