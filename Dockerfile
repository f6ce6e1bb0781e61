FROM debian:bookworm-slim

RUN apt-get update \
 && apt-get install -y --no-install-recommends ca-certificates libgomp1 python3 python3-venv swi-prolog-nox \
 && rm -rf /var/lib/apt/lists/*

# cpu or cuda. The CUDA build of torch brings its own libraries, so one base serves both.
ARG TORCH=cpu
ENV PATH=/opt/abl/bin:$PATH PIP_NO_CACHE_DIR=1 LANG=C.UTF-8
COPY scripts/install-torch /tmp/install-torch
RUN python3 -m venv /opt/abl && bash /tmp/install-torch python "$TORCH"

COPY . /tmp/source
RUN pip install /tmp/source && rm -rf /tmp/source /tmp/install-torch

# Any user may write to these two folders, so that `docker run --user` works.
COPY prolog/*.pl /work/prolog/
RUN useradd --uid 1000 --create-home abl && chmod -R a+rX /work && chmod 1777 /work /home/abl
ENV HOME=/home/abl USER=abl
USER 1000
WORKDIR /work

ENTRYPOINT ["abl"]
CMD ["--help"]
