"""The objects and functions that users call. They only delegate."""
