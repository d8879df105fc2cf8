"""Pictures, drawn with matplotlib and no display."""

from jaxfem.plot.body import BodyView, animate, draw
from jaxfem.plot.curves import draw_convergence, draw_history, draw_tracks

__all__ = ["BodyView", "animate", "draw", "draw_convergence", "draw_history", "draw_tracks"]
