"""Gate networks: layers of learned gates, whose votes are the scores."""
