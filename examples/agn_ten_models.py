"""Which geometry hides the nucleus of source 179 in the Chandra Deep Field South?

python examples/agn_ten_models.py FOLDER/179.pi

The spectrum comes with BXA, in examples/sherpa/chandra. Its redshift and Galactic column are in 179.pi.z and 179.pi.nh.
"""

import sys

from sherpa.astro import ui

import bxa_plus as bp

if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    ui.load_pha(sys.argv[1])
    ui.notice(0.5, 8)

    comparison = bp.compare(bp.agn.problems("all"), seed=1)
    print(comparison)

    result = comparison["torus+pexmon+scattering"]
    print(result)
    result.plot_components(title="CDFS 179").savefig("179-components.png")
    print("The spectrum and its components are in 179-components.png")
