"""The rules that place a detector's threshold. Higher scores are more normal; rows below it are flagged."""
