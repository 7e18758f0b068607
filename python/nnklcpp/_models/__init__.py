"""Layer 3: transforms, mixtures, regressions and learners; arrays in, functions out."""
