# One berth server: BERTH_TOKEN=… docker compose -f deploy/compose.yaml up --build --wait
name: berth

services:
  berth:
    image: berth
    pull_policy: never # That name in a registry is not ours.
    build:
      context: ..
      dockerfile: deploy/Dockerfile
    ports:
      - 127.0.0.1:${BERTH_PORT:-8470}:8470
    environment:
      BERTH_TOKEN: ${BERTH_TOKEN:?set it to a long random key}
      BERTH_SHUTDOWN_GRACE: 60s
      # Each of these is passed on if it is set.
      BERTH_SCRIPTED:
      BERTH_PUBLIC_URL:
      BERTH_CORS_ORIGINS:
      AGENT_TYPE:
      CODEX_API_KEY:
      OPENAI_API_KEY:
      OPENAI_BASE_URL:
      GEMINI_API_KEY:
      GOOGLE_GEMINI_BASE_URL:
      ANTHROPIC_API_KEY:
      ANTHROPIC_BASE_URL:
    volumes:
      - data:/var/lib/berth
    tmpfs:
      - /tmp
    read_only: true
    # berth runs as an ordinary user, and makes each sandbox in a user namespace.
    cap_drop: [ALL]
    security_opt:
      - no-new-privileges:true
      - seccomp=unconfined # Docker's profile refuses new namespaces.
      - apparmor=unconfined # Docker's profile refuses mounts.
      - systempaths=unconfined # A sandbox cannot mount its /proc while parts of this one are masked.
    # Without cgroups berth can only watch each sandbox, so these bound them all together.
    mem_limit: ${BERTH_MEMORY:-8g}
    pids_limit: 8192
    healthcheck:
      test: [CMD, curl, -fsS, --noproxy, "*", "http://127.0.0.1:8470/healthz"]
      interval: 5s
      start_period: 2m
    stop_grace_period: 90s
    restart: unless-stopped

volumes:
  data:
