# The server, Prometheus and Grafana on one machine. See docs/deployment.md.
name: auricle

x-confined: &confined
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-auricle: &auricle
  <<: *confined
  image: auricle:cpu
  pull_policy: never
  build: &build
    context: .
    dockerfile: docker/Dockerfile
    target: ${AURICLE_TARGET:-server}
  init: true  # a process that is PID 1 ignores the signals that it has no handler for
  volumes: ["auricle:/var/lib/auricle"]
  env_file:
    - path: auricle.env
      required: false

x-server: &server
  <<: *auricle
  restart: unless-stopped
  stop_grace_period: 1m
  ports: ["127.0.0.1:8000:8000"]
  environment:
    # Until the first key is added, as on any loopback port. Prometheus then needs one too.
    AURICLE_ALLOW_ANONYMOUS: "true"

services:
  auricle: *server

  # docker compose --profile gpu up --scale auricle=0
  auricle-gpu:
    <<: *server
    profiles: [gpu]
    image: auricle:cuda
    build:
      <<: *build
      args: {DEVICE: cuda}
    command: [serve, --device, cuda]
    networks:
      default:
        aliases: [auricle]
    deploy:
      resources:
        reservations:
          devices: [{driver: nvidia, count: 1, capabilities: [gpu]}]

  # docker compose run --rm --volume "$PWD/clips:/data:ro" train /data --task birds
  train:
    <<: *auricle
    profiles: [train]
    entrypoint: [auricle, train]
    command: [--help]
    healthcheck: {disable: true}

  prometheus:
    <<: *confined
    image: prom/prometheus:v3.5.0
    restart: unless-stopped
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ./docker/prometheus:/etc/prometheus:ro
      - prometheus:/prometheus

  grafana:
    <<: *confined
    image: grafana/grafana:12.1.1
    restart: unless-stopped
    depends_on: [prometheus]
    ports: ["127.0.0.1:3000:3000"]
    environment:
      # There is no account, and so no password. The dashboard is read-only.
      GF_SECURITY_DISABLE_INITIAL_ADMIN_CREATION: "true"
      GF_AUTH_DISABLE_LOGIN_FORM: "true"
      GF_AUTH_BASIC_ENABLED: "false"
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_ANONYMOUS_ORG_ROLE: Viewer
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /var/lib/grafana/dashboards/auricle.json
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
      GF_ANALYTICS_CHECK_FOR_PLUGIN_UPDATES: "false"
      GF_NEWS_NEWS_FEED_ENABLED: "false"
      GF_PLUGINS_PREINSTALL_DISABLED: "true"
      GF_PLUGINS_PUBLIC_KEY_RETRIEVAL_DISABLED: "true"
    volumes:
      - ./docker/grafana/provisioning:/etc/grafana/provisioning:ro
      - ./docker/grafana/dashboards:/var/lib/grafana/dashboards:ro

volumes:
  auricle:
  prometheus:
