# docker build -t octvessel .
# docker build -t octvessel:cuda --build-arg TORCH=cu130 .    (any build that download.pytorch.org/whl has)
FROM python:3.11-slim-bookworm

ARG TORCH=cpu
ENV PATH=/opt/octvessel/venv/bin:$PATH \
    NUMBA_CACHE_DIR=/opt/octvessel/cache/numba \
    MPLCONFIGDIR=/opt/octvessel/cache/matplotlib \
    PIP_NO_CACHE_DIR=1

RUN useradd --uid 10001 --create-home octvessel \
    && install -d -o octvessel /opt/octvessel \
    && install -d -o octvessel -m 700 /spool
USER 10001
WORKDIR /opt/octvessel

COPY --chown=10001 constraints.txt .
RUN python -m venv venv \
    && venv/bin/pip install --constraint constraints.txt --index-url "https://download.pytorch.org/whl/$TORCH" torch

COPY --chown=10001 . source
# Numba's cache holds for a source file's exact time, and an image keeps only whole seconds.
RUN venv/bin/pip install --constraint constraints.txt ./source \
    && find venv/lib/*/site-packages/octvessel_cli -name '*.py' -exec touch --date=2020-01-01 {} + \
    && python -m compileall -q venv/lib/*/site-packages/octvessel_cli \
    && octvessel demo --out trial \
    && rm -r trial

ENV OCTVESSEL_SPOOL=/spool
WORKDIR /home/octvessel
VOLUME /spool
EXPOSE 11112
HEALTHCHECK --interval=30s --timeout=20s --start-period=30s CMD ["octvessel", "health"]
ENTRYPOINT ["octvessel"]
CMD ["listen"]
