"""Classical baselines, in three parts that combine: a predictor, a domain and an equator bias."""
