"""Pages that are pictures: recognising their words, and showing them to a model."""
