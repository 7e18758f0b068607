"""Layer 6: tests, drift reports, change detection, feature selection and batches."""
