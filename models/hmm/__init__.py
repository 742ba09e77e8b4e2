"""Hidden Markov models: their time functions, training, scoring and cohort."""
