"""Gather, `vmap` over cells, `segment_sum`: the only place that does these."""

from jaxfem.assembly.body import Body

__all__ = ["Body"]
