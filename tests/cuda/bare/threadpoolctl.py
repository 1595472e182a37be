class ThreadpoolController:
    """Leaves BLAS with as many threads as it has."""

    def select(self, **options):
        return self

    limit = select

    def restore_original_limits(self):
        pass
