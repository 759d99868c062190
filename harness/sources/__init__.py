"""Finding, fetching and reading documents."""
