"""Plain records, and their storage in HDF5."""
