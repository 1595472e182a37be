class ThreadpoolController:
    """Leaves BLAS with as many threads as it has."""

    lib_controllers = ()

    def select(self, **options):
        return self
