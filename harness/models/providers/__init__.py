"""Speaking to the providers: their clients, their streams, and what is peculiar to each."""
