# From the repository's root: docker build -f cluster/Dockerfile -t REGISTRY/cgl:0.2.0 .
# PyTorch's wheels bring their own CUDA libraries, so one image serves CPU and GPU nodes.
FROM python:3.14-slim-trixie

# KubeRay's probes call wget, the VM autoscaler runs ssh and rsync, and torch.compile needs g++.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends g++ openssh-client rsync wget \
    && rm -rf /var/lib/apt/lists/*

COPY requirements/runtime.txt /src/
RUN pip install --no-cache-dir --requirement /src/runtime.txt
COPY pyproject.toml README.md /src/
COPY cgl /src/cgl
RUN pip install --no-cache-dir --no-deps /src && rm -rf /src

RUN useradd --create-home --uid 1000 ray
USER ray
WORKDIR /home/ray
COPY jobs jobs

ENV HOME=/home/ray NVIDIA_DRIVER_CAPABILITIES=compute,utility RAY_USAGE_STATS_ENABLED=0

# Training from scratch then needs no route to the hub.
RUN python -c "import timm; [timm.create_model(name, pretrained=True) for name in \
    ('resnet50.a1_in1k', 'resnet18.a1_in1k', 'mobilenetv3_small_100.lamb_in1k')]"
