"""The two levels as one estimator. Nothing outside this folder asks which level does what.

The gains, offsets and timing are solved with the coarse level, and their modules reach them through `Estimator.solver`.

levels      inside the loop: one mean, one variance, and learning from a block
replay      inside the loop: gradient steps on held and stored samples
served      both as the one B-spline that a version holds
periodic    between the loop's calls: solves, large passes, and what a fault does to the splines
seeding     starting from a fit, or from another algorithm's file
saving      their part of a model file
"""
