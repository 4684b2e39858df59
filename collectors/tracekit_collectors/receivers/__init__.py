"""The collector: OTLP over HTTP and gRPC in, bounded queries out. `server.serve` puts it together."""
