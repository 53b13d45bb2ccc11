"""Work on datasets: replay, tuning, reduction and evaluation."""
