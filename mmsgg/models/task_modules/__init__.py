"""Parts without weights: choosing pairs, matching queries and ranking triplets."""
