import numpy as np


def spread(values):
    return np.asarray(values).std()
