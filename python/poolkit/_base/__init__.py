"""Errors, types and process-wide settings, which every other part uses."""
