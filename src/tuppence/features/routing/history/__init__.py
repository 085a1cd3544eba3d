"""What routing learns from: outcomes, ratings, demand and trials."""
