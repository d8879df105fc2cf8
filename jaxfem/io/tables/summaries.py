"""Rows such as Total and Mean, which look like data and are not."""

import itertools
import re

from jaxfem.io.tables.cells import Cells

_EXTREME = r"m[aá]x(?:imum|imal|imo)?|m[ií]n(?:imum|imal|imo)?|最大值?|最小值?|最大値|最小値"
_STATISTIC = (
    r"(?:grand |sub-? ?)?totals?|totale|sum|summe|gesamt|somme|suma|mean|average|avg|ave|mittel(?:wert)?|"
    r"durchschnitt|moyenne|media|média|promedio|gemiddelde|median[ae]?|médiane|range|spannweite|count|anzahl|"
    r"st(?:an)?d(?:ard)?[. _]*(?:dev\w*|err\w*|abw\w*)?|st[. ]*(?:dev|abw)\w*|s\.?d|[eé]cart[ -]type|desviaci[oó]n|"
    r"varian(?:ce|z)|c\.?o?\.?v|coeff\w*\.? of var\w*|variationskoeffizient|x̄|ø|σ|"
    r"平均值?|平均値|合计|合計|標準偏差|标准差"
)
# These could name a specimen, and so count only right beside another label.
_SYMBOL = r"[nsxvνr]|se|sem|rsd|var"
_LABEL = re.compile(
    rf"(?:(?P<extreme>{_EXTREME})|(?P<statistic>{_STATISTIC})|{_SYMBOL})(?P<rest>(?:[\s.:=(\[].*)?)", re.IGNORECASE
)
_LABEL_ENDING = re.compile(r"[\s.:=]*(?:values?|wert|\(.*\)|\[.*\])?[\s.:]*", re.IGNORECASE)


def summary_rows(cells: Cells, rows: range, last: int, columns: list[int]) -> list[int]:
    """Those among `rows` that sum up the others. `last` is the last with values in the `columns` of values."""
    worded = [index for index in rows if "t" in cells.shapes[index] and cells.shapes[index].strip("t-")]
    texts = {cells.rows[index][column] for index in worded for column in _text_columns(cells.shapes[index])}
    labels = {text: found for text in texts if (found := _LABEL.fullmatch(text))}
    if not labels:
        return []
    labelled = {index: label for index in worded if (label := _label(cells.rows[index], labels))}
    summaries: list[int] = []
    marks: set[str] = set()
    for _, pairs in itertools.groupby(enumerate(labelled), lambda pair: pair[1] - pair[0]):
        run = [index for _, index in pairs]
        if not any(labelled[index]["extreme"] or labelled[index]["statistic"] for index in run):
            continue
        own = {labelled[index].string for index in run}
        displaces_a_value = any(column in columns for index in run for column in _text_columns(cells.shapes[index]))
        # Max may mark a peak among the data, and a label that comes row after row is a specimen's name.
        is_statistic = any(labelled[index]["statistic"] for index in run)
        is_footer = run[-1] >= last and not own & marks
        if displaces_a_value or (len(own) == len(run) and (is_statistic or is_footer)):
            summaries += run
        else:
            marks |= own
    return summaries


def _text_columns(shape: str) -> list[int]:
    return [column for column, kind in enumerate(shape) if kind == "t"]


def _label(row: list[str], labels: dict[str, re.Match[str]]) -> re.Match[str] | None:
    """Only a label that opens its row may go on, as in Mean of five: further along, that is a remark."""
    for place, cell in enumerate(filter(None, row)):
        if cell in labels and (place == 0 or _LABEL_ENDING.fullmatch(labels[cell]["rest"])):
            return labels[cell]
    return None
