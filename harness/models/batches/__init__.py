"""`--batch`: making calls through the batch service of a provider."""
