"""One module per table, each with run(options)."""
