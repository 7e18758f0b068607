import os
import signal

# Parallel test workers share the cores, and idle threads that spin would slow them severalfold.
os.environ.setdefault("OMP_WAIT_POLICY", "passive")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

# A shell's background jobs ignore Ctrl-C, so the tests that send one would run for hours.
signal.signal(signal.SIGINT, signal.default_int_handler)
