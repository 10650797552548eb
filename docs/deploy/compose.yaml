# Put POSTGRES_PASSWORD, API_SERVER_KEY and your model's key in .env beside this file, then: docker compose up
x-hermes: &hermes
  build: {context: ../.., dockerfile: docs/deploy/Dockerfile}
  env_file: .env
  init: true
  cap_add: [SYS_PTRACE]  # the sandbox filters connections with pidfd_getfd, which Docker otherwise refuses
  restart: unless-stopped
  volumes:
    - data:/data
    - ./config.yaml:/data/home/config.yaml:ro
  depends_on:
    postgres: {condition: service_healthy}
    temporal: {condition: service_healthy}

services:
  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: hermes
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck: {test: [CMD, pg_isready, -h, 127.0.0.1, -U, hermes], interval: 5s}

  # Temporal's development server. For production, use a real deployment of it, or Temporal Cloud.
  temporal:
    image: temporalio/temporal:1.7.0
    restart: unless-stopped
    command: server start-dev --headless --ip 0.0.0.0 --db-filename /home/temporal/temporal.db
    volumes: ["temporal:/home/temporal"]
    healthcheck: {test: [CMD, temporal, operator, namespace, describe, -n, default], interval: 5s}

  gateway:
    <<: *hermes
    command: gateway run
    environment: {API_SERVER_ENABLED: "true", API_SERVER_HOST: 0.0.0.0}
    ports: ["127.0.0.1:8642:8642"]
    healthcheck: {test: [CMD, curl, -fs, "http://127.0.0.1:8642/health"], interval: 10s}

  worker:
    <<: *hermes
    command: worker --monitor 0.0.0.0:9464
    deploy: {replicas: 2}
    stop_grace_period: 330s  # past cluster.drain_seconds
    healthcheck: {test: [CMD, curl, -fs, "http://127.0.0.1:9464/health"], interval: 10s}

volumes: {data: {}, postgres: {}, temporal: {}}
