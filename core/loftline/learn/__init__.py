"""Online learning: gate, screen, ADAM with replay, polish, change detection. See docs/method.md.

the loop      learner, engine, state, intake (each sample), blocks (every few), chores (outside the kernel)
screening     gate, levels, held, spread, surveyor
ADAM          surface, adam, descent, replay, fairing
the polish    budget, kalman, polish, solver
faults        steps, detector, changes, hypotheses, estimates, tracker, recovery, mirror
what is told  served, trust, doubts, dissent, tangles, quadratic
state in      seeding, persistence
"""
