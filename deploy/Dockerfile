# From the repository's root: docker build -f deploy/Dockerfile -t blockboost:0.1.0 .
ARG BASE=python:3.11-slim

FROM ${BASE} AS build
COPY . /source
RUN python3 -m venv --without-pip /opt/blockboost \
 && python3 -m pip --python /opt/blockboost/bin/python install --no-cache-dir --disable-pip-version-check \
        --constraint /source/constraints.txt "/source[registry]" \
 && install -m 755 /source/deploy/launch.py /opt/blockboost/launch.py \
 && cd /opt/blockboost/lib/python3*/site-packages \
 && rm -rf pyarrow/include pyarrow/*flight* pyarrow/tests numba/tests matplotlib/tests
RUN /opt/blockboost/launch.py --compile-kernels

FROM ${BASE}
COPY --from=build /opt/blockboost /opt/blockboost
RUN ln -s /opt/blockboost/launch.py /usr/local/bin/blockboost
ENV BLOCKBOOST_METRICS_HOST=0.0.0.0 \
    BLOCKBOOST_METRICS_PORT=9464 \
    MPLCONFIGDIR=/tmp/matplotlib
USER 10001:10001
WORKDIR /tmp
EXPOSE 9464
ENTRYPOINT ["blockboost"]
CMD ["worker"]
