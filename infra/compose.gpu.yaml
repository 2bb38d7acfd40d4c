# docker compose -f infra/compose.yaml -f infra/compose.gpu.yaml up --build
# The host needs NVIDIA's container toolkit.
services:
  gpu-worker:
    shm_size: 2gb  # several GPUs exchange gradients through it
    deploy:
      resources:
        reservations:
          devices:
            - {driver: nvidia, count: all, capabilities: [gpu]}
