import cupy
from scipy import interpolate


def NdBSpline(knots, coefficients, degree):
    spline = interpolate.NdBSpline(tuple(axis.get() for axis in knots), coefficients.get(), degree)
    return lambda x, nu=None: cupy.asarray(spline(x.get(), nu=nu))
