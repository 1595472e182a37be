"""The penalised least-squares optimum of one output, which `fit` and the coarse level share. See docs/method.md."""
