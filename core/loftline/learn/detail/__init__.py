"""The detail: local Bernstein coefficients, which ADAM learns from what the coarse level leaves and DAB smooths."""
