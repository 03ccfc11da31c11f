"""Graphs and sessions."""
