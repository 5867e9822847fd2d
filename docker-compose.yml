# Set POSTGRES_PASSWORD and PRICERUNG_API_KEY first, in the environment or in .env.
name: pricerung

x-pricerung: &pricerung
  build: .
  init: true
  restart: unless-stopped
  depends_on:
    postgres:
      condition: service_healthy

x-database: &database
  PRICERUNG_DATABASE_URL: postgresql://pricerung@postgres/pricerung
  # Outside the URL, so that a password needs no escaping.
  PGPASSWORD: ${POSTGRES_PASSWORD:?set POSTGRES_PASSWORD to a long random text}
  PRICERUNG_WEBHOOK_NETWORKS: ${PRICERUNG_WEBHOOK_NETWORKS:-}

services:
  api:
    <<: *pricerung
    command: [serve, --host, 0.0.0.0, --no-worker]
    environment:
      <<: *database
      PRICERUNG_API_KEY: ${PRICERUNG_API_KEY:?set PRICERUNG_API_KEY to 16 or more random characters}
    ports:
      - 127.0.0.1:8000:8000

  worker:
    <<: *pricerung
    command: [worker]
    environment: *database
    healthcheck:
      disable: true # The image's check asks the API, which a worker does not serve.

  postgres:
    image: postgres:15.13-bookworm
    restart: unless-stopped
    environment:
      POSTGRES_USER: pricerung
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set POSTGRES_PASSWORD to a long random text}
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      test: [CMD, pg_isready, -h, 127.0.0.1, -U, pricerung]
      interval: 5s
      retries: 12

volumes:
  postgres:
