"""One function for each URL in `tracekit.web.routes`: it takes a Visit and gives a Reply."""
