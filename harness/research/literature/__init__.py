"""A review of the literature: searching for works, screening them, and counting them."""
