# Every Linux platform: compilers, build tools and a Python that can install. Nothing about CUDA.
ARG BASE=debian:12
FROM ${BASE}
LABEL cudamatrix=platform
ARG PYTHON=3.11
COPY . /cudamatrix/build/
# The host's settings can hold credentials. They arrive in FTP_PROXY because the engine keeps the
# predefined proxy arguments, and no others, out of an image's history.
RUN CUDAMATRIX_HOST="${FTP_PROXY:-}" FTP_PROXY= sh /cudamatrix/build/platform.sh "${PYTHON}" \
    && rm -rf /cudamatrix
ENV PATH=/opt/venv/bin:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin \
    LANG=C.UTF-8 PIP_DISABLE_PIP_VERSION_CHECK=1
