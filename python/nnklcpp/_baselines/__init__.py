"""The KL estimators that the paper compares itself with; docs/baselines.md has their settings."""
