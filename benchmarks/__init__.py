"""Run each as `python -m benchmarks.NAME`. Without this file, a package of that name in pyarrow 17 would hide them."""
