# For every node, with or without a GPU. From the repository's root: docker build -f jobs/Dockerfile -t pano-batch .
FROM python:3.14-slim-bookworm

# Ray's cluster launcher needs rsync and ssh, and KubeRay's health checks need wget.
RUN apt-get update \
    && apt-get install -y --no-install-recommends openssh-client rsync wget \
    && rm -rf /var/lib/apt/lists/*

COPY pyproject.toml constraints.txt README.md LICENSE /source/
COPY pipeline /source/pipeline
# boto3 is for the autoscaler on AWS.
RUN pip install --no-cache-dir --constraint /source/constraints.txt '/source[large,search]' boto3 \
    && rm -rf /source \
    && useradd --create-home --uid 1000 ray

USER 1000
WORKDIR /home/ray
# Ray's launcher takes `~` from here. Without it, the token would be put in root's home.
ENV HOME=/home/ray
ENV RAY_USAGE_STATS_ENABLED=0
