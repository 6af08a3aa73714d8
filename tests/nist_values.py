"""Certified values of NIST's Statistical Reference Datasets for linear least squares."""


def certified(formula, params, bse, rsquared, qr_digits):
    """``qr_digits`` is not NIST's: QR on scaled columns gets that many of the worst coefficient."""
    return {
        "formula": formula,
        "certified": {"params": params, "bse": bse, "rsquared": rsquared},
        "correct_digits": {"scaled_qr": qr_digits},
    }


CERTIFIED = {
    "nist_longley": certified(
        "TOTEMP ~ GNPDEFL + GNP + UNEMP + ARMED + POP + YEAR",
        [-3482258.63459582, 15.0618722713733, -0.358191792925910e-1, -2.02022980381683,
         -1.03322686717359, -0.511041056535807e-1, 1829.15146461355],
        [890420.383607373, 84.9149257747669, 0.334910077722432e-1, 0.488399681651699,
         0.214274163161675, 0.226073200069370, 455.478499142212],
        0.995479004577296, qr_digits=10.8,
    ),
    "nist_noint1": certified(
        "y ~ x - 1", [2.07438016528926], [0.165289256198347e-1], 0.999365492298663, qr_digits=14.7
    ),
    "nist_norris": certified(
        "y ~ x", [-0.262323073774029, 1.00211681802045], [0.232818234301152, 0.429796848199937e-3],
        0.999993745883712, qr_digits=12.1,
    ),
    "nist_wampler1": certified(
        "y ~ x + I(x**2) + I(x**3) + I(x**4) + I(x**5)", [1] * 6, [0] * 6, 1, qr_digits=9.3
    ),
}  # fmt: skip
