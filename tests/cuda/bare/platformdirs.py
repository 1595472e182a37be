from pathlib import Path


def user_cache_dir(name):
    return str(Path.home() / ".cache" / name)
