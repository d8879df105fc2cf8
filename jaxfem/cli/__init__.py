"""The `jaxfem` command."""

from jaxfem.cli.app import main

__all__ = ["main"]
