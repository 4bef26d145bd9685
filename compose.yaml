# Set POSTGRES_PASSWORD, PERDURE_MODEL and OPENAI_API_KEY in the environment or in .env, then:
#
#   docker compose run --rm server perdure keys create NAME --role operator
#   docker compose up --detach --scale worker=2
#
# The key comes first: without one, the server refuses to listen beyond its container's loopback.
name: perdure

x-perdure: &perdure
  build: .
  init: true
  restart: unless-stopped
  stop_grace_period: 130s # over PERDURE_DRAIN_SECONDS, in which the model calls under way land
  depends_on:
    postgres: {condition: service_healthy}
  environment:
    PERDURE_DATABASE_URL: postgresql://perdure@postgres/perdure
    PGPASSWORD: &password ${POSTGRES_PASSWORD:?choose a password for the database} # outside the URL, it needs no escaping
    # These pass through only where they are set.
    OPENAI_API_KEY:
    OPENAI_BASE_URL:
    PERDURE_MODEL:
    PERDURE_FALLBACK_MODEL:
    PERDURE_CONTEXT_TOKENS:
    PERDURE_CALL_TIMEOUT:
    PERDURE_RPM:
    PERDURE_TPM:
    PERDURE_HTTP_ALLOW:
    PERDURE_WEBHOOK_SECRET:
    PERDURE_RETENTION_DAYS:
    OTEL_EXPORTER_OTLP_ENDPOINT:

services:
  postgres:
    image: postgres:17
    restart: unless-stopped
    command: [postgres, -c, max_connections=200, -c, jit=off]
    shm_size: 256mb
    environment:
      POSTGRES_USER: perdure
      POSTGRES_PASSWORD: *password
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      # Over TCP, since the image's first start runs a temporary server on the socket.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=perdure]
      interval: 2s
      retries: 30

  server:
    <<: *perdure
    ports:
      - 127.0.0.1:8000:8000
    healthcheck:
      test: [CMD, python, -c, "import urllib.request; urllib.request.urlopen('http://127.0.0.1:8000/ready')"]
      interval: 10s
      start_period: 30s

  worker:
    <<: *perdure
    command: [perdure, worker, --metrics-host=0.0.0.0, --metrics-port=9464] # published to no host port

volumes:
  postgres:
