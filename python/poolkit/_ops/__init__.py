"""The array functions: their signatures and documentation."""
