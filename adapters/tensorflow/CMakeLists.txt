# poolkit_add_adapter(tensorflow)
