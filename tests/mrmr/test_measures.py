import numpy as np
import pandas as pd
import pytest
from mrmr_oracle import scores_of
from oracle import chosen
from scipy.stats.contingency import association
from sklearn.metrics import mutual_info_score

import subsetopt as so
from subsetopt.datasets import make_grouped
from subsetopt.families.mrmr import family
from subsetopt.families.mrmr.options import MEASURES


@pytest.fixture
def mixed_kinds():
    X, y = make_grouped(64, 6, 2)
    frame = pd.DataFrame(X, columns=list("abcdef")).assign(y=y)
    return frame.assign(b=pd.qcut(frame.b, 3, list("pqr")), e=pd.cut(frame.e, 4, labels=list("wxyz")))


def assert_all_pairs_score_as(frame, measure_of, **options):
    scores = scores_of(np.array([[measure_of(frame[a], frame[b]) for a in frame] for b in frame]), 2)
    found = so.mrmr(frame, "y", size=2, n_best=len(scores), **options)
    assert {chosen(each): each.mrmr_score for each in (found, *found.runners_up)} == pytest.approx(scores)
    assert so.mrmr(frame, "y", size=2, **options).mrmr_score == pytest.approx(max(scores.values()))


@pytest.mark.parametrize("tabled", [2, 2048])
def test_categoricals_score_by_correlation_ratio_and_cramers_v(mixed_kinds, tabled, monkeypatch):
    def strength(a, b):
        a, b = sorted([a, b], key=lambda column: column.dtype == float)
        if b.dtype != float:
            return association(pd.crosstab(a, b))
        return abs(a.corr(b)) if a.dtype == float else b.groupby(a, observed=True).transform("mean").std() / b.std()

    monkeypatch.setattr(family, "MAX_TABLED", tabled)
    assert_all_pairs_score_as(mixed_kinds, strength)


def test_spearman_correlates_mid_ranks(mixed_kinds):
    frame = mixed_kinds.select_dtypes(float).round()
    assert_all_pairs_score_as(frame, lambda a, b: abs(a.corr(b, method="spearman")), measure="spearman")


def test_mutual_information_counts_levels_and_equal_bins(mixed_kinds):
    def information(a, b):
        return mutual_info_score(*(pd.qcut(c, 4, labels=False) if c.dtype == float else c for c in (a, b)))

    assert_all_pairs_score_as(mixed_kinds, information, measure="mutual_information")


@pytest.mark.parametrize("measure", MEASURES)
def test_frequency_weights_repeat_rows(mixed_kinds, measure):
    counts, options = np.arange(64) % 3, {"size": 3, "measure": measure}
    weighted = so.mrmr(mixed_kinds, "y", weights=counts, weight_kind="frequency", **options)
    repeated = so.mrmr(mixed_kinds.loc[mixed_kinds.index.repeat(counts)], "y", **options)
    assert (weighted.features, weighted.mrmr_score) == (repeated.features, pytest.approx(repeated.mrmr_score))


def test_given_values_are_matched_by_name(mixed_kinds):
    frame = mixed_kinds.select_dtypes(float)
    r = frame.corr().abs().iloc[::-1, [1, 0, 4, 2, 3]]
    expected = so.mrmr(frame, "y", size=2, exclude=["c"])
    for given in ({"relevance": r["y"]}, {"redundancy": r}, {"relevance": r["y"].to_dict(), "redundancy": r}):
        found = so.mrmr(frame, "y", size=2, exclude=["c"], **given)
        assert (found.features, found.mrmr_score) == (expected.features, pytest.approx(expected.mrmr_score))


def test_a_group_counts_once_and_takes_the_mean_of_given_values():
    found = so.mrmr(*make_grouped(20, 4), size=1, together=[[0, 2]], relevance=[1, 2.5, 5, 0])
    assert (found.features, found.mrmr_score) == ([0, 2], 3)


def test_mutual_information_of_terms_with_very_many_levels():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.integers(70, size=(200, 2)), columns=["a", "b"]).astype("category")
    frame["y"] = rng.integers(2, size=200)
    with pytest.warns(so.SubsetWarning, match="rare level"):
        found = so.mrmr(frame, "y", size=2, measure="mutual_information")
    relevance = mutual_info_score(frame.a, frame.y) + mutual_info_score(frame.b, frame.y)
    assert found.mrmr_score == pytest.approx((relevance - mutual_info_score(frame.a, frame.b)) / 2)
