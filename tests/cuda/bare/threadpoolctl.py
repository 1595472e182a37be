from contextlib import nullcontext


def threadpool_limits(*arguments, **options):
    return nullcontext()


class ThreadpoolController:
    limit = staticmethod(threadpool_limits)
