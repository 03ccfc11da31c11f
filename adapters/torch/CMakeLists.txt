poolkit_add_adapter(torch)
