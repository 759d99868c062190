"""Which sources there are: the files that the names, folders and ignore rules come to."""
