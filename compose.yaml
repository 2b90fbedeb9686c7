# docs/guides/run-in-a-container.md has the steps.
services:
  osnnd:
    build:
      context: .
      dockerfile: Containerfile
    # Its ports then stay on the host's loopback, and admit only this user, its group and root.
    network_mode: host
    user: ${OSNND_USER:?set it to the owner of the folder, as UID:GID}
    volumes:
      - ${OSNND_FOLDER:?set it to the folder that has osnnd.toml}:/data
    read_only: true
    tmpfs:
      - /tmp
    cap_drop:
      - ALL
    security_opt:
      - no-new-privileges:true
    ulimits:
      core: 0 # a core dump would hold the model's vectors
    restart: unless-stopped
    stop_grace_period: 60s
