"""Whether new rows are like the training rows, judged from small summaries of those."""
