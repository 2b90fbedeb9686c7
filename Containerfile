# docs/guides/run-in-a-container.md has the steps.
FROM docker.io/library/python:3.13-slim

ARG EXTRAS=web,notify
RUN --mount=type=bind,target=/source \
    pip install --no-cache-dir --root-user-action ignore "/source[$EXTRAS]"

# The folder with osnnd.toml is mounted here. Compiled code stays in it, so only one start waits.
WORKDIR /data
ENV NUMBA_CACHE_DIR=/data/.compiled
USER 1000:1000

HEALTHCHECK --start-period=2m CMD ["osnnctl", "status", "--config", "osnnd.toml"]
CMD ["osnnd", "run", "--config", "osnnd.toml"]
