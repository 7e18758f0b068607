"""The KL estimators that the paper compares itself with (docs/measurements/baselines.md)."""
