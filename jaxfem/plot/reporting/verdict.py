"""Whether to trust a result, and why. Whatever could not be checked counts against it."""

import enum
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from jaxfem.fitting import Biaxial, FitResult, Prediction, StressStrain
from jaxfem.fitting.result import Estimate
from jaxfem.plot.reporting import residuals
from jaxfem.plot.reporting.blocks import counted, listed, percent, sentence
from jaxfem.plot.reporting.derived import Derived
from jaxfem.plot.reporting.subject import Subject, repeats
from jaxfem.plot.tables import about_discretisation

_SLIGHT_PATTERN = 0.005
_GRAVE_PATTERN = 0.1
_GRAVE_MISFIT = 0.25
_NOISY = 0.1
_POOR_PREDICTION = 0.05
_OTHER_STRENGTH = 0.03
_WITHIN_BAND = 0.8  # of the rows
_MANY_OUTLIERS = 0.05  # of the rows
_LOOSE = 0.25  # an arm of an interval, over the value
_ROWS_FOR_EACH = 3  # fitted number


class Level(enum.IntEnum):
    SOUND = 0
    CAUTION = 1
    UNSOUND = 2


_HEADLINES = {
    Level.SOUND: "This {} passed every check",
    Level.CAUTION: "Use this {} with care",
    Level.UNSOUND: "Do not rely on this {}",
}


class Check(NamedTuple):
    level: Level
    finding: str


class Verdict(NamedTuple):
    """The worst `level` among the `checks`, which are in order from the worst."""

    level: Level
    headline: str
    checks: list[Check]


def judge(subject: Subject, derived: Derived | None = None) -> Verdict:
    fit = subject.fit
    checks = [*_of_search(fit), *_of_match(subject)] if fit else []
    checks += [*_of_predictions(subject), *_of_the_rest(subject)]
    checks += _of_figures(derived) if derived else ()
    if fit:
        # A doubt is the fit's own warning. That it did not converge has been said.
        checks += [Check(Level.CAUTION, sentence(each)) for each in fit.doubts if "did not converge" not in each]
        checks += [*_of_values(subject, fit), *_of_rubber(subject, fit), *_of_specimens(subject, fit)]
    if synthetic := subject.background.synthetic:
        finding = f"The data of {_quoted(synthetic)} are synthetic, so they say nothing of a real material."
        checks.insert(0, Check(Level.CAUTION, finding))
    checks.sort(key=lambda check: -check.level)
    level = checks[0].level if checks else Level.CAUTION
    return Verdict(level, _HEADLINES[level].format("fit" if fit else "prediction"), checks)


def _of_search(fit: FitResult) -> Iterator[Check]:
    agreeing = sum(start.agrees for start in fit.starts)
    if not fit.converged:
        yield Check(Level.UNSOUND, "The fit did not converge, so these are not the best values.")
    elif agreeing > 1:
        yield Check(Level.SOUND, f"The fit converged, and {agreeing} of {len(fit.starts)} starts found this result.")
    elif fit.ranking:  # the choice has searched from starts of its own
        yield Check(Level.SOUND, "The fit of the chosen law converged.")
    elif len(fit.starts) == 1:
        yield Check(Level.CAUTION, "The fit converged from its only start. No other was tried, to confirm the result.")


def _of_match(subject: Subject) -> Iterator[Check]:
    fitted = subject.fitted
    if not fitted:
        finding = "A function of the user's gave the residuals, so this report cannot tell how well the data are met."
        yield Check(Level.CAUTION, finding)
        return
    misfits = {name: residuals.misfit_without_outliers(each) for name, each in fitted.items()}
    patterns = {name: residuals.pattern(each) for name, each in fitted.items()}
    missed = [name for name in fitted if not (patterns[name] <= _GRAVE_PATTERN and misfits[name] <= _GRAVE_MISFIT)]
    if missed:
        worst = percent(max(misfits[name] for name in missed))
        yield Check(
            Level.UNSOUND, f"The model does not describe {_quoted(missed)}: it is off by {_up_to(missed)}{worst}."
        )
        return
    if noisy := [name for name in fitted if misfits[name] > _NOISY]:
        worst = percent(max(misfits.values()))
        yield Check(Level.CAUTION, f"The rows of {_quoted(noisy)} scatter about the model by {_up_to(noisy)}{worst}.")

    if short := [name for name, each in fitted.items() if not residuals.can_be_judged(each)]:
        yield Check(Level.CAUTION, f"The rows of {_quoted(short)} are too few to tell noise from an error of the law.")
    judged = {name: each for name, each in fitted.items() if name not in short}
    shared: dict[str, float] = {}
    for names in repeats(judged):
        size = residuals.shared_pattern([judged[name] for name in names])
        shared |= {name: min(size, patterns[name]) for name in names}
    if patterned := [name for name, size in shared.items() if size > _SLIGHT_PATTERN]:
        yield Check(
            Level.CAUTION,
            f"The residuals of {_quoted(patterned)} follow a pattern, of {_up_to(patterned)}"
            f"{percent(max(shared.values()))} of the measured values: the model does not follow the data exactly.",
        )
    elif shared:
        size = max(shared.values())
        differ = max(patterns[name] for name in shared) > max(size, _SLIGHT_PATTERN)
        causes = "noise and the differences between specimens" if differ else "noise"
        rest = f"only a slight pattern, of {percent(size)}," if size else "no pattern"
        yield Check(Level.SOUND, f"The residuals show {rest} beyond {causes}.")


def _of_the_rest(subject: Subject) -> Iterator[Check]:
    """On what the misfit leaves out: outliers, and quantities other than the main one."""
    for name, each in subject.predictions.items():
        if (share := each.outliers.mean()) > _MANY_OUTLIERS:
            yield Check(Level.CAUTION, f"{share:.0%} of the rows of “{name}” were set aside as outliers.")
        for columns in each.by_quantity[1:]:
            error = np.sqrt(np.nansum(each.residuals[:, columns] ** 2) / np.nansum(each.measured[:, columns] ** 2))
            if error > _NOISY:
                yield Check(Level.CAUTION, f"The {each.columns[columns][0]} of “{name}” is missed by {percent(error)}.")


def _of_predictions(subject: Subject) -> Iterator[Check]:
    """On the experiments that nothing was fitted to."""
    unseen = {name: each for name, each in subject.predictions.items() if name not in subject.fitted}
    which = " (held out of the fit)" if subject.fit else ""
    levels = {name: _level_of(each) for name, each in unseen.items()}
    for level in Level:
        if names := [name for name in unseen if levels[name] == level]:
            worst = percent(max(residuals.misfit_without_outliers(unseen[name]) for name in names))
            verb = "predicts {} to within" if level == Level.SOUND else f"misses {{}} by {_up_to(names)}"
            yield Check(level, f"The model {verb.format(_quoted(names) + which).rstrip()} {worst}.")
    for name, each in unseen.items():
        if levels[name] < Level.UNSOUND and (share := _share_in_band(each)) < _WITHIN_BAND:
            finding = f"Only {share:.0%} of the rows of “{name}” lie in the 95% band that was predicted for them."
            yield Check(Level.CAUTION, finding)


def _share_in_band(prediction: Prediction) -> float:
    if prediction.prediction_band is None:
        return 1.0
    main = prediction.by_quantity[0]
    measured, lower, upper = (each[:, main] for each in (prediction.measured, *prediction.prediction_band))
    return 1 - np.sum((measured < lower) | (measured > upper)) / np.isfinite(measured).sum()


def _level_of(unseen: Prediction) -> Level:
    misfit = residuals.misfit_without_outliers(unseen)
    if not misfit <= _GRAVE_MISFIT or residuals.pattern(unseen) > _GRAVE_PATTERN:
        return Level.UNSOUND
    return Level.CAUTION if misfit > _POOR_PREDICTION else Level.SOUND


def _of_figures(derived: Derived) -> Iterator[Check]:
    """A law may miss the yield, which is only a few rows, and still match the whole curve closely."""
    law = derived.laws[""].tensile.get("", {}) if "" in derived.laws else {}
    for key, name in (("proof_stress", "Rp0.2"), ("tensile_strength", "Rm")):
        measured = [each[key].value for each in derived.specimens.values() if key in each]
        if key not in law or (value := law[key].value) is None or not (known := list(filter(None, measured))):
            continue
        nearest = float(np.clip(value, min(known), max(known)))
        if abs(value / nearest - 1) > _OTHER_STRENGTH:
            side = "above the highest" if value > nearest else "below the lowest"
            yield Check(Level.CAUTION, f"The law's {name} is {percent(abs(value / nearest - 1))} {side} measured one.")


def _of_values(subject: Subject, fit: FitResult) -> Iterator[Check]:
    own = [each for each in fit.estimates if not each.path.startswith("experiments.")]
    if fit.errors is None:
        yield Check(Level.CAUTION, "The values have no error bars, since they are a field or are too many.")
        return
    lost = [each.path for each in own if each.noise == np.inf]
    unknown = [each.path for each in own if each.error == np.inf and each.path not in lost]
    reaches = {each.path: _reach(each) for each in own if each.error != np.inf}
    loose = [path for path, reach in reaches.items() if not reach <= _LOOSE]
    already_told = all(any(path in doubt for doubt in fit.doubts) for path in lost)
    if own and len(lost) == len(own):
        yield Check(Level.UNSOUND, "The data determine none of the fitted values.")
    elif not already_told:
        yield Check(Level.CAUTION, f"The data do not determine {listed(lost)}.")
    if unknown:
        yield Check(Level.UNSOUND, f"The error of {listed(unknown)} is not known, and may be large.")
    if loose:
        subjects = f"interval of {loose[0]} ends" if len(loose) == 1 else f"intervals of {listed(loose, 3)} end"
        yield Check(Level.CAUTION, f"The {subjects} over {_LOOSE:.0%} away from the value.")
    if own and not (lost or unknown or loose):
        whose = " of this specimen" * (fit.specimens == 1)
        widest = percent(max(reaches.values()))
        yield Check(Level.SOUND, f"The data determine every fitted value{whose}, to within {widest}.")

    readings = sum(int(np.isfinite(each.measured).sum()) for each in subject.fitted.values())
    if 0 < readings < _ROWS_FOR_EACH * len(own):
        finding = f"There are only {counted(readings, 'reading')} for {counted(len(own), 'fitted number')}."
        yield Check(Level.CAUTION, f"{finding} A close match then proves little.")
    if not any(each.values for each in fit.refinements) and (remark := about_discretisation(fit)):
        yield Check(Level.CAUTION, sentence(remark))


def _reach(estimate: Estimate) -> float:
    """The longer arm of its interval, over its value."""
    _, _, value, _, lower, upper, *_ = estimate
    arm = np.max(np.abs(np.array([lower, upper], float) - value))
    return float(arm / abs(value)) if value else np.inf


def _of_rubber(subject: Subject, fit: FitResult) -> Iterator[Check]:
    if not (ranges := fit.stable_range):
        return
    modes = set()
    unstable = []
    for name, each in subject.fitted.items():
        if not isinstance(test := each.experiment, StressStrain) or test.mode == "volumetric":
            continue
        modes.add(test.mode)
        if test.mode != "shear":
            stretch = np.exp(each.abscissa) if test.known_measure == "true" else 1 + each.abscissa
            low, high = ranges[test.mode]
            if max(stretch.min(), 0.1) < 0.99 * low or min(stretch.max(), 10) > 1.01 * high:  # as far as was tried
                unstable.append(name)
    if unstable:
        yield Check(
            Level.UNSOUND, f"The law is unstable (Drucker's criterion) within the range of {_quoted(unstable)}."
        )
    biaxial = any(isinstance(each.experiment, Biaxial) for each in subject.fitted.values())
    if len(modes) == 1 and not biaxial and not any("no test is in" in doubt for doubt in fit.doubts):
        finding = f"Only {modes.pop()} tests were fitted. In other modes, a rubber's law may be far off."
        yield Check(Level.CAUTION, finding)


def _of_specimens(subject: Subject, fit: FitResult) -> Iterator[Check]:
    if not fit.specimens:
        return
    if twins := _twins(subject):
        yield Check(Level.CAUTION, f"{_quoted(twins)} have the very same readings, so they are no separate tests.")
    elif fit.specimens == 1:
        yield Check(Level.CAUTION, "Only one specimen was fitted, so the scatter of the material is not known.")
    elif all(len(names) == 1 for names in repeats(subject.fitted)):
        yield Check(Level.CAUTION, "No test was repeated, so the scatter of the material is hardly known.")
    elif fit.specimens == 2:
        yield Check(Level.CAUTION, "Only two specimens were fitted, which say little about the material's scatter.")
    elif fit.errors is not None:
        yield Check(Level.SOUND, f"The intervals include the scatter between {fit.specimens} specimens.")


def _up_to(names: list[str]) -> str:
    return "up to " if len(names) > 1 else ""


def _twins(subject: Subject) -> list[str]:
    """Experiments that read the same, as when a table of a config was copied and its path was not changed."""
    by_readings: dict[bytes, list[str]] = {}
    for name, each in subject.predictions.items():
        by_readings.setdefault(each.abscissa.tobytes() + each.measured.tobytes(), []).append(name)
    return next((names for names in by_readings.values() if len(names) > 1), [])


def _quoted(names: Sequence[str]) -> str:
    """Those of experiments, which are often ordinary words."""
    return listed([f"“{name}”" for name in names])
