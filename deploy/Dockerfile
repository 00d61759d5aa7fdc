FROM node:26-bookworm-slim AS node

# The full image, since pocketsphinx is compiled from its source.
FROM python:3.14-bookworm AS build
COPY --from=node /usr/local /opt/node
ENV PATH=$PATH:/opt/node/bin
WORKDIR /source
COPY . .
RUN python -m venv /opt/parfocal \
    && PIP_CONSTRAINT=/source/constraints.txt /opt/parfocal/bin/pip install --no-cache-dir .

FROM python:3.14-slim-bookworm
ENV PATH=/opt/parfocal/bin:$PATH
# Debian keeps only the newest version of a package, so a pinned one would stop building.
# hadolint ignore=DL3008
RUN apt-get update \
    && apt-get install --yes --no-install-recommends espeak-ng \
    && rm -rf /var/lib/apt/lists/* \
    && groupadd --gid 10001 parfocal \
    && useradd --uid 10001 --gid 10001 --create-home --no-log-init parfocal \
    && install -d -o 10001 -g 10001 -m 700 /var/lib/parfocal
COPY --from=build /opt/parfocal /opt/parfocal
# Kernels are kept for one processor model. Generic ones serve on whichever host loads this image.
ENV NUMBA_CPU_NAME=generic PYTHONUNBUFFERED=1 HF_HOME=/opt/parfocal/models
RUN parfocal compile
# The image now holds the cell model, if it could be had, and no service looks for it again.
ENV HF_HUB_OFFLINE=1
USER 10001:10001
CMD ["parfocal", "--help"]
