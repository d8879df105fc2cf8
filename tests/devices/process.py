"""One of two processes: python -m tests.devices.process PORT RANK."""

import json
import sys

import jax

import jaxfem as jf
from tests.devices.scenes import bar, fitted, tip_and_gradient

if __name__ == "__main__":
    address = f"127.0.0.1:{sys.argv[1]}"
    jax.config.update("jax_enable_x64", True)
    jax.distributed.initialize(
        address, 2, int(sys.argv[2]), cluster_detection_method="deactivate", coordinator_bind_address=address
    )
    mesh = bar().partitioned(2)
    results = [tip_and_gradient(mesh, each).tolist() for each in (jf.Explicit(), jf.SemiImplicit())]
    print(json.dumps([results, float(fitted(2).values["young"])]))
