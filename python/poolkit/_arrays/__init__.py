"""The caller's arrays, numbers and lists as operands, and results as the caller's kind of array."""
