"""Tables of data: reading them, and matching their cells to the states of a model."""

from .encoding import Encoded, encode, encode_cells
from .files import TableFile, read_table
from .sources import as_table
from .table import Table

__all__ = ["Encoded", "Table", "TableFile", "as_table", "encode", "encode_cells", "read_table"]
