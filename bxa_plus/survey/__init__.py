"""Many sources: catalogues, their storage and their combined evidence."""
