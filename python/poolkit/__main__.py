"""`python -m poolkit` is the `poolkit` command."""

from .cli import main

raise SystemExit(main())
