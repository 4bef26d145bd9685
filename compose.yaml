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
  # This folder is the working directory, so a perdure.toml and your own tools beside this file are found.
  working_dir: /config
  volumes:
    - {type: bind, source: "${CONFIG_FOLDER:-.}", target: /config, read_only: true}
  env_file:
    - {path: .env, required: false} # any setting, also one with a name of your own, such as a credential's secret
  environment:
    PERDURE_DATABASE_URL: postgresql://perdure@postgres/perdure
    PGPASSWORD: &password ${POSTGRES_PASSWORD:?choose a password for the database} # outside the URL, it needs no escaping
    # These pass through from the shell too, where they are set.
    OPENAI_API_KEY:
    OPENAI_BASE_URL:
    PERDURE_MODEL:
    PERDURE_FALLBACK_MODEL:
    PERDURE_REASONING_EFFORT:
    PERDURE_CONTEXT_TOKENS:
    PERDURE_CALL_TIMEOUT:
    PERDURE_RPM:
    PERDURE_TPM:
    PERDURE_HTTP_ALLOW:
    PERDURE_WEBHOOK_SECRET:
    PERDURE_RETENTION_DAYS:
    PERDURE_SMTP__HOST:
    PERDURE_SMTP__PORT:
    PERDURE_SMTP__SENDER:
    PERDURE_SMTP__USERNAME:
    PERDURE_SMTP__PASSWORD:
    PERDURE_SMTP__SECURITY:
    OTEL_EXPORTER_OTLP_ENDPOINT:
    FORWARDED_ALLOW_IPS:
    HTTP_PROXY:
    HTTPS_PROXY:
    ALL_PROXY:
    NO_PROXY:
    http_proxy:
    https_proxy:
    all_proxy:
    no_proxy:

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
      test:
        - CMD
        - python
        - -Ic
        - from urllib.request import *; build_opener(ProxyHandler({})).open('http://127.0.0.1:8000/ready')
      interval: 10s
      start_period: 30s

  worker:
    <<: *perdure
    command: [perdure, worker, --metrics-host=0.0.0.0, --metrics-port=9464] # published to no host port

volumes:
  postgres:
