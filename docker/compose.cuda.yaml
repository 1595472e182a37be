# The CUDA variant, which has not run on hardware. It needs a CUDA 13 driver and NVIDIA's container toolkit.
# LOFTLINE_TOKEN=... docker compose -f docker/compose.yaml -f docker/compose.cuda.yaml up --build
services:
  loftline:
    build:
      args: [EXTRAS=cuda]
    command: [serve, --host, 0.0.0.0, --backend, cuda]
    deploy:
      resources:
        reservations:
          devices:
            - { driver: nvidia, count: 1, capabilities: [gpu] }
