"""What each framework runs in adapters.py."""
