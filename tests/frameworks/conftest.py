import os

# By default the processor decides whether oneDNN replaces TensorFlow's kernels, and the two differ.
os.environ["TF_ENABLE_ONEDNN_OPTS"] = "0"
