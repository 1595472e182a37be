import numpy as np

zeros_pinned = np.zeros
