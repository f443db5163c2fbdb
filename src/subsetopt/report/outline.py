"""All that a result has to say, in the order of saying it."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from subsetopt.core.wording import counted, listing
from subsetopt.report import outcomes, proof, terms
from subsetopt.report.details import evidence_of, sections_of
from subsetopt.report.sections import Section
from subsetopt.results.displayed import answer_of
from subsetopt.results.selection import Selection

Respell = Callable[[str], str]
"""Puts the advice in a note into the words of the interface, such as flags for keywords."""

_CAVEAT = (
    "The same rows chose the terms and fitted them, so these statistics are optimistic and ordinary p-values do not "
    "apply. The best subset for these rows need not be the true one."
)
_UNCHECKED = "The same rows chose the model, so expect it to do less well on new ones. This page does not say how much."
_LEADING = 0.2  # of the greatest importance


class Outline(NamedTuple):
    """
    Attributes:
        opening: Plain sentences on what was predicted from what, how well, and how sure that is.
        sections: The tables that every layout shows, after that of the terms.
    """

    best: Selection
    title: str
    opening: list[str]
    terms: Section
    sections: list[Section]
    notes: Section


def outline_of(found: Any, respell: Respell = str, brief: bool = False) -> Outline:
    """A `brief` one is for a terminal, where there is no room for a table of all the coefficients."""
    best, evidence = answer_of(found), evidence_of(found)
    title = f"Best subset{'' if best.status == 'optimal' else ' found'}"
    title += "" if best.target is None else f" for {best.target}"
    runners_up = [] if isinstance(found, Mapping) else proof.of_runners_up(best)
    fit, search = outcomes.of_fit(best, brief), proof.of_search(best)
    sections = [*terms.of_classes(best), fit, *sections_of(found), search, *runners_up]
    sections = [each._replace(notes=list(map(respell, each.notes))) for each in sections]
    advice = "" if evidence else " validate() measures the error on new rows."
    notes = Section("Notes", notes=list(map(respell, [*best.notes, _CAVEAT + advice])))
    opening = [_subject(best), outcomes.quality(best), " ".join(evidence) or _UNCHECKED]
    return Outline(best, title, list(filter(None, opening)), terms.of_terms(best, brief), sections, notes)


def _subject(best: Selection) -> str:
    """Say what was predicted from what."""
    what, rows = outcomes.predicted(best.run), counted(best.n_rows, "row")
    candidates = counted(len(best.run.encoding.order), "candidate")
    if not best.features:
        return f"No term is chosen: of {candidates}, none is used to predict {what} in these {rows}."
    chosen = f"{counted(len(best.features), 'term')} (columns of the data, or made from them)"
    sentences = [f"This model predicts {what}. It uses {chosen}, chosen out of {candidates} on {rows}."]
    if absorbed := best.run.encoding.absorbed:
        sentences.append(f"It also allows for a separate effect of each {listing(absorbed, str)}.")
    shares = best.measured_importance or {}
    leading = [term for term in terms.terms_of(best) if shares and shares[term.name] >= _LEADING * max(shares.values())]
    sound, frail = ([term.name for term in leading if term.rests_on_few_rows == flag][:3] for flag in (False, True))
    if 0 < len(sound) < len(best.features):
        sentences.append(f"What matters most is {listing(sound, str)}.")
    if best.answer.fit.separating:
        sentences.append("It fits some rows perfectly, which makes it too sure of itself and its effects unreliable.")
    if frail:
        sentences.append(f"The importance of {listing(frail, str)} comes mostly from a few unusual rows.")
    return " ".join(sentences)
