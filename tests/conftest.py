import os

# Parallel test workers share the cores, and idle threads that spin would slow them severalfold.
os.environ.setdefault("OMP_WAIT_POLICY", "passive")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
