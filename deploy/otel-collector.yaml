# An OpenTelemetry Collector (0.144 or later) that copies traces and logs to tracekit, beside your backend.
receivers:
  otlp:
    protocols:
      grpc:
        endpoint: ${env:LISTEN_HOST:-localhost}:4317
      http:
        endpoint: ${env:LISTEN_HOST:-localhost}:4318

processors:
  memory_limiter:
    check_interval: 1s
    limit_mib: 1024
  batch:
    send_batch_size: 512
    send_batch_max_size: 512  # agents' spans are large, and a request may hold 64 MiB

exporters:
  otlp_grpc/existing:
    endpoint: ${env:EXISTING_BACKEND}
  otlp_http/tracekit:
    endpoint: ${env:TRACEKIT_URL}
    headers:
      authorization: Bearer ${env:TRACEKIT_SEND_TOKEN}
    timeout: 60s
    retry_on_failure:
      max_elapsed_time: 1h

service:
  pipelines:
    traces:
      receivers: [otlp]
      processors: [memory_limiter, batch]
      exporters: [otlp_grpc/existing, otlp_http/tracekit]
    # Some instrumentations send the model's messages as log records.
    logs:
      receivers: [otlp]
      processors: [memory_limiter, batch]
      exporters: [otlp_grpc/existing, otlp_http/tracekit]
