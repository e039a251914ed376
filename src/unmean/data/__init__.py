"""From a file, a name or an array to a table of numbers."""

from unmean.data.sources import Data, load_table
from unmean.data.table import Table, TableOptions

__all__ = ["Data", "Table", "TableOptions", "load_table"]
