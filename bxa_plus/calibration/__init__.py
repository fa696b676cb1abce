"""Everything that simulates."""
