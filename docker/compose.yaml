# LOFTLINE_TOKEN=... docker compose -f docker/compose.yaml up --build
name: loftline

x-build: &build
  context: ..
  dockerfile: docker/Dockerfile

x-confined: &confined
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

services:
  loftline:
    <<: *confined
    build:
      <<: *build
      args: [BASE]
    environment:
      LOFTLINE_TOKEN: ${LOFTLINE_TOKEN:?choose a secret, such as the output of openssl rand -hex 16}
      LOFTLINE_READ_TOKEN:
    ports: ["127.0.0.1:8750:8750"]
    volumes: ["models:/var/lib/loftline"]
    restart: unless-stopped
    stop_grace_period: 2m  # to learn what was accepted, and checkpoint

  demo:
    <<: *confined
    build:
      <<: *build
      args: [BASE, EXTRAS=demo]
    command: [demo, --headless, --url, "http://loftline:8750"]
    environment:
      LOFTLINE_TOKEN: ${LOFTLINE_TOKEN}
    volumes: ["demo:/var/lib/loftline"]  # the plot is saved here
    depends_on:
      loftline:
        condition: service_healthy
    healthcheck:
      disable: true

volumes:
  models:
  demo:
