"""The penalised least-squares optimum of one output, which `fit` and the polish share. See docs/method.md."""
