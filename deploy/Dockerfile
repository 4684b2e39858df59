# From the repository's root: docker build -f deploy/Dockerfile -t tracekit .
FROM python:3.11-slim AS build
WORKDIR /source
COPY pyproject.toml README.md LICENSE ./
COPY tracekit tracekit
COPY collectors collectors
COPY replay replay
RUN python -m venv /opt/tracekit && /opt/tracekit/bin/pip install --no-cache-dir .

FROM python:3.11-slim
COPY --from=build /opt/tracekit /opt/tracekit
RUN useradd --uid 10001 --no-create-home tracekit && install -d -o tracekit -g tracekit -m 700 /data
ENV PATH=/opt/tracekit/bin:$PATH TRACEKIT_STORE=/data/store TRACEKIT_INBOX=/data/inboxes
USER 10001
# Mount a tracekit.toml and golden_trajectories/ here, if the collector should know them.
WORKDIR /project
VOLUME /data
EXPOSE 4317 4318
HEALTHCHECK CMD ["python", "-c", "import urllib.request as u; u.urlopen('http://127.0.0.1:4318/healthz')"]
ENTRYPOINT ["tracekit"]
CMD ["serve", "--host", "0.0.0.0"]
