"""Starts and stops a local Ray as `cgl generate` does: the baseline of a short job."""

from cgl.distributed.cluster import connect_to_ray

if __name__ == "__main__":
    with connect_to_ray(None):
        pass
