"""Learning from truth, as functions of the operator's model and of vectors with their truths.

What is learnt is kept apart from that model, and laid over it to make the one that serves.
"""

from osnnd.model.learning.examples import Examples
from osnnd.model.learning.learnt import Learnt
from osnnd.model.learning.overlay import overlaid, without_negatives
from osnnd.model.learning.step import Batch, take_step

__all__ = ["Batch", "Examples", "Learnt", "overlaid", "take_step", "without_negatives"]
