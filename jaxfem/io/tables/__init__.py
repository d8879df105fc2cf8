"""Tables as testing machines and spreadsheets save them."""

from jaxfem.io.tables.table import Table, read_table

__all__ = ["Table", "read_table"]
