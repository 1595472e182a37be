# Build from the repository's root: docker build -f docker/Dockerfile -t loftline .

# Any glibc image with python3 (3.11 or newer) and its venv module.
ARG BASE=python:3.12-slim

FROM ${BASE} AS build
# "demo" adds the simulator, and "cuda" the GPU back end. What only log readers and controllers use goes, unless an
# extra needs it.
ARG EXTRAS=""
WORKDIR /source
COPY pyproject.toml constraints.txt README.md ./
COPY core core
COPY service service
COPY clients clients
COPY cli cli
RUN python3 -m venv /opt/loftline \
 && /opt/loftline/bin/pip install --no-cache-dir --constraint constraints.txt ".${EXTRAS:+[$EXTRAS]}" \
 && unused="pip setuptools" \
 && case "$EXTRAS" in *logs*) ;; *) unused="$unused pyarrow tqdm" ;; esac \
 && case "$EXTRAS" in *logs*|*mavlink*) ;; *) unused="$unused pint flexcache flexparser" ;; esac \
 && case "$EXTRAS" in *demo*) ;; *) unused="$unused daqp" ;; esac \
 && /opt/loftline/bin/pip uninstall --yes $unused \
 && find /opt/loftline -type d -name tests -prune -exec rm -r {} +

FROM ${BASE}
COPY --from=build /opt/loftline /opt/loftline
ENV PATH=/opt/loftline/bin:$PATH \
    HOME=/tmp \
    LOFTLINE_DATA=/var/lib/loftline/data \
    NUMBA_CACHE_DIR=/var/lib/loftline/kernels \
    OPENBLAS_NUM_THREADS=1
RUN install -d -o 10001 -g 10001 /var/lib/loftline
USER 10001:10001
WORKDIR /var/lib/loftline
# Numba files machine code by processor, so another one compiles its own, once, into the volume.
RUN python -c "from loftline.warming import warm_up; warm_up()"
VOLUME /var/lib/loftline
EXPOSE 8750
HEALTHCHECK --interval=10s --timeout=10s --start-period=10m CMD ["python", "-c", \
    "from http.client import HTTPConnection as C; c = C('127.0.0.1', 8750); c.request('GET', '/readyz'); raise SystemExit(c.getresponse().status != 200)"]
ENTRYPOINT ["loftline"]
CMD ["serve", "--host", "0.0.0.0"]
