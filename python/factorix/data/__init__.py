"""Tables of data: reading them, and matching their cells to the states of a model."""

from .encoding import Encoded, encode, encode_cells
from .files import TableFile, read_table
from .missing import Missing
from .sources import as_table
from .table import Coding, Table

__all__ = ["Coding", "Encoded", "Missing", "Table", "TableFile", "as_table", "encode", "encode_cells", "read_table"]
