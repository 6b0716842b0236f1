"""Demonstrations from arrays and tables that something else wrote. See docs/importing.md."""

from gym_demogrid.data.tables.files import is_table
from gym_demogrid.data.tables.importing import Imported, Reading, import_arrays, import_files

__all__ = ["Imported", "Reading", "import_arrays", "import_files", "is_table"]
