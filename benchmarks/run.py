"""Every speed target, each as the peer's time over ours in the same run.

Set OPENBLAS_NUM_THREADS=1 for one thread. The other scripts here are run on their own.
"""

import auto_ridge
import covariances
import cross_validation
import effects_speed
import fitting
import focus_speed
import leave_one_out
import panels
import simulated_risk

if __name__ == "__main__":
    print(f"{'':<58}{'ours':>11}{'peer':>11}{'ratio':>9}")
    parts = [fitting, leave_one_out, auto_ridge, cross_validation, simulated_risk, panels]
    met = [part.main() for part in (*parts, covariances, focus_speed, effects_speed)]
    print("Every target is met." if all(met) else "A target was missed.")
    raise SystemExit(not all(met))
