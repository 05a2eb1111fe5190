# Build from the repository's root. docs/deployment.md has the arguments and the targets.
ARG DEVICE=cpu

# Ray has no build for Python 3.15.
FROM python:3.14-slim-trixie AS base
ENV PATH=/opt/auricle/bin:$PATH

FROM base AS environment
ENV PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1 TORCH="torch==2.16.0 torchvision==0.29.2"
RUN python -m venv /opt/auricle

# PyTorch's usual wheels bring the CUDA libraries, so the host needs only its driver. The image
# has no C compiler for Triton, in which case PyTorch 2.16 falls back on its own kernels.
FROM environment AS torch-cuda
RUN pip install $TORCH

FROM environment AS torch-cpu
RUN pip install --index-url https://download.pytorch.org/whl/cpu $TORCH

FROM torch-${DEVICE} AS build
ARG EXTRAS=s3
COPY . /source
# Naming torch again stops pip from replacing it with another build.
RUN pip install "/source[$EXTRAS]" $TORCH

FROM base AS server
ARG EXTRAS=s3
RUN useradd --uid 10001 --user-group --create-home --home-dir /var/lib/auricle auricle
# KubeRay's probes run wget, and it may start Ray from a login shell, which resets PATH.
RUN case "$EXTRAS" in *ray*) \
      apt-get update && apt-get install --yes --no-install-recommends wget \
      && rm -r /var/lib/apt/lists/* && ln -s /opt/auricle/bin/ray /usr/local/bin/ray ;; \
    esac
COPY --from=build /opt/auricle /opt/auricle
ENV HOME=/var/lib/auricle AURICLE_STORE=/var/lib/auricle/store AURICLE_HOST=0.0.0.0
USER 10001:10001
WORKDIR /var/lib/auricle
# The store, the admin token, the backbones' weights and the compiled graphs.
VOLUME /var/lib/auricle
EXPOSE 8000
# The first start downloads the tasks' backbones and compiles their graphs.
HEALTHCHECK --start-period=10m --interval=10s --timeout=5s CMD ["python", "-c", \
    "import httpx, os; httpx.get('http://127.0.0.1:%s/readyz' % os.getenv('AURICLE_PORT', 8000), trust_env=False).raise_for_status()"]
ENTRYPOINT ["auricle"]
CMD ["serve"]

FROM build AS weights
RUN HF_HUB_CACHE=/opt/weights python -c "from auricle.backbones.find import BUILT_IN, Backbones; Backbones(*BUILT_IN)" \
    && chmod -R a+rX /opt/weights

FROM server AS offline
COPY --from=weights /opt/weights /opt/weights
ENV HF_HUB_CACHE=/opt/weights HF_HUB_OFFLINE=1

# The last stage is the default target.
FROM server
