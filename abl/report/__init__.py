"""report.html: one run on one page, which needs no other file and runs no script."""
