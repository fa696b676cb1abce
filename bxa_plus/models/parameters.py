"""The Sherpa parameters that several components share, with XSPEC's limits."""

from sherpa.models.parameter import Parameter, hugeval


def redshift_parameter(model_name: str) -> Parameter:
    # Only the soft limit is XSPEC's, so that users can raise it.
    return Parameter(model_name, "redshift", 0.0, -0.999, 10.0, -0.999, hugeval, frozen=True)


def norm_parameter(model_name: str) -> Parameter:
    return Parameter(model_name, "norm", 1.0, 0.0, 1e24, 0.0, hugeval)


def column_parameter(model_name: str) -> Parameter:
    return Parameter(model_name, "nH", 1.0, 0.0, 1e6, 0.0, 1e6, units="10^22 atoms / cm^2")
