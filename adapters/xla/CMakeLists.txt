poolkit_add_adapter(xla)
