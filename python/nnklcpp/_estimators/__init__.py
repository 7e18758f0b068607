"""KL estimators. Each turns prepared samples into one term per row of the first."""
