"""Finding sources with search services: the queries, the searches, and their report."""
