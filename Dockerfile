# The full image has compilers, for a platform on which a dependency has no wheel.
FROM python:3.14-trixie AS build
WORKDIR /source
RUN python -m venv --without-pip /opt/dirichlet-stream
COPY pyproject.toml constraints.txt README.md ./
COPY stream_app stream_app
RUN --mount=type=cache,target=/root/.cache/pip \
    pip --python /opt/dirichlet-stream/bin/python install -c constraints.txt .
RUN cd /opt/dirichlet-stream/lib/python3.14/site-packages \
    && find scipy sklearn -type d -name tests -prune -exec rm -r {} +

FROM python:3.14-slim-trixie
COPY --from=build /opt/dirichlet-stream /opt/dirichlet-stream
# On this address a worker refuses to start until it has http.token or http.allow_unauthenticated.
ENV PATH=/opt/dirichlet-stream/bin:$PATH \
    DIRICHLET_HTTP__LISTEN=0.0.0.0:6066
USER 10001:10001
EXPOSE 6066
HEALTHCHECK --interval=10s --timeout=5s --start-period=60s \
    CMD ["python", "-c", "import http.client as h; c = h.HTTPConnection('127.0.0.1', 6066); c.request('GET', '/readyz'); raise SystemExit(c.getresponse().status != 200)"]
ENTRYPOINT ["dirichlet-stream"]
CMD ["run", "--config", "/etc/dirichlet-stream.toml"]
