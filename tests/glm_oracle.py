"""Slow, obvious fits under the likelihood losses, and awkward problems to check against them."""

import itertools
import math
from dataclasses import dataclass

import numpy as np
from oracle import Oracle, flawed
from scipy.linalg import orth
from scipy.special import gammaln, xlogy

LOSSES = ("logistic", "poisson", "multinomial", "cox")
HAZARDS = ("none", "flag", "separated", "strong", "extreme", "weights", "wild weights")


def awkward(loss, flaw="none", hazard="none", seed=0, n=40, m=7):
    """Return X, y and the other rows, with a flaw of `flawed` in the columns and a hazard of this family."""
    rng = np.random.default_rng([seed, HAZARDS.index(hazard)])
    X, signal = flawed(flaw, seed, n, m)
    eta = (signal - signal.mean()) / (signal.std() or 1) * {"separated": 1e3, "strong": 4}.get(hazard, 1)
    rows = {"offset": rng.normal(size=n)} if loss != "multinomial" and rng.random() < 0.3 else {}
    if "weights" in hazard:
        rows["weights"] = 10 ** rng.uniform(-4, 4, n) if "wild" in hazard else rng.uniform(0.2, 5, n)
    is_extreme = hazard == "extreme"
    if loss == "logistic":  # extreme: shares of many trials
        trials = rng.integers(1, 10 ** rng.integers(1, 7), n) if is_extreme else 1
        y = rng.binomial(trials, np.exp(-np.logaddexp(0, -eta))) / trials
        y[:2], rows = (0, 1), rows | ({"weights": 1.0 * trials} if is_extreme else {})
    elif loss == "poisson":  # extreme: huge counts
        y = 1.0 * rng.poisson(np.exp(eta.clip(-30, 3)) * 10 ** (is_extreme * rng.integers(3, 10)))
        y[0] += 1
    elif loss == "multinomial":  # extreme: a class of one row
        y = 1.0 * (np.outer(eta, [0, 1, -1]) + rng.gumbel(size=(n, 3))).argmax(axis=1)
        y[:3] = range(3)
        y[3] = 3 if is_extreme else y[3]
    else:  # extreme: most times are tied
        y = 1.0 + np.argsort(np.argsort(np.log(rng.exponential(size=n)) - eta))
        y, rows["event"] = np.ceil(y / (n / 3 if is_extreme else rng.choice([1, 2]))), 1.0 * (rng.random(n) < 0.7)
        rows["event"][y.argmin()] = 1
    if hazard == "flag":  # marks some rows at one end of the target, and so separates them
        X[:, rng.integers(m)] = (y <= np.quantile(y, 0.1)) & (rng.random(n) < 0.6)
    return X, y, rows


def _newton(value_and_root, size):
    """Minimise from zero. The function returns the loss, and A and b such that Newton's step solves A d = b."""
    point = np.zeros(size)
    loss, A, b = value_and_root(point)
    for _ in range(500 if size else 0):
        step = np.linalg.lstsq(A, b, rcond=1e-13)[0]
        for length in 0.5 ** np.arange(60):
            if (trial := value_and_root(point + length * step))[0] <= loss:
                break
        else:
            break
        point, gain, (loss, A, b) = point + length * step, loss - trial[0], trial
        if (gain < 3e-14 * (1 + abs(loss)) and length == 1) or not gain:
            break
    return loss


def _choices(Z, log_priors, chosen, masses):
    """Each set has a mass, and picks among its options by a logit on Z. `chosen` holds the observed shares."""
    is_offered = log_priors > -np.inf
    priors, root_masses = np.where(is_offered, log_priors, 0.0), np.sqrt(masses)[:, None]

    def value_and_root(point):
        scores = Z @ point + log_priors
        logs = np.where(is_offered, scores - np.logaddexp.reduce(scores, axis=1, keepdims=True), 0.0)
        roots = np.exp(logs.clip(-40) / 2) * is_offered
        centred = Z - np.einsum("so,sop->sp", np.exp(logs) * is_offered, Z)[:, None]
        A = (root_masses * roots)[..., None] * centred
        b = root_masses * (chosen - np.exp(logs) * is_offered) / np.where(is_offered, roots, 1)
        return -2 * masses @ (chosen * (logs - priors)).sum(axis=1), A.reshape(b.size, -1), b.ravel()

    return _newton(value_and_root, Z.shape[2])


@dataclass
class GlmOracle(Oracle):
    offset: np.ndarray | None = None
    event: np.ndarray | None = None

    def fit(self, subset):
        """Return the infimum of the loss on these columns, and their rank."""
        A, is_centred = self.X[:, list(subset)], self.intercept or self.loss == "cox"
        A = np.column_stack([np.ones(self.n), A - A[0]]) if is_centred else A
        A = A[:, A.any(axis=0)]
        basis = orth(A / np.linalg.norm(A, axis=0), rcond=1e-11) if A.size else A
        offset = np.zeros(self.n) if self.offset is None else self.offset
        return max(getattr(self, f"_{self.loss}")(basis, offset), 0.0), basis.shape[1] - is_centred

    def _logistic(self, basis, offset):
        shares, Z = np.column_stack([1 - self.y, self.y]), np.stack([0 * basis, basis], axis=1)
        loss = _choices(Z, np.column_stack([0 * offset, offset]), shares, self.w)
        return loss + 2 * self.w @ (xlogy(shares, shares).sum(axis=1) - self.y * offset)

    def _multinomial(self, basis, offset):
        classes = np.eye(int(self.y.max()) + 1)
        Z = np.einsum("cd,ij->icdj", classes[:, 1:], basis).reshape(self.n, len(classes), -1)
        return _choices(Z, np.zeros(Z.shape[:2]), classes[self.y.astype(int)], self.w)

    def _poisson(self, basis, offset):
        y, w = self.y, self.w
        start = offset + self.intercept * math.log(w @ y / (w @ np.exp(offset)))

        def value_and_root(point):
            eta = (start + basis @ point).clip(max=100)
            ratios = eta - np.log(np.where(y > 0, y, 1))
            loss, roots = np.where(y > 0, y * (np.expm1(ratios) - ratios), np.exp(eta)), np.exp(eta.clip(-60) / 2)
            return 2 * w @ loss, (np.sqrt(w) * roots)[:, None] * basis, np.sqrt(w) * (y - np.exp(eta)) / roots

        return _newton(value_and_root, basis.shape[1])

    def _risk_sets(self):
        """Yield Efron's risk sets: how much each row counts, each row's share of the deaths, and the set's mass."""
        for time in np.unique(self.y[self.event > 0]):
            dies = (self.y == time) & (self.event > 0)
            for gone in np.arange(dies.sum()) / dies.sum():
                yield (self.y >= time) * (1 - gone * dies), dies * self.w / (dies @ self.w), self.w[dies].mean()

    def _cox(self, basis, offset):
        basis = orth(basis - basis.mean(axis=0), rcond=1e-6) if basis.shape[1] > 1 else basis[:, :0]
        counted, chosen, masses = map(np.array, zip(*self._risk_sets(), strict=True))
        with np.errstate(divide="ignore"):
            log_priors = np.log(counted * self.w) + offset
        loss = _choices(np.broadcast_to(basis, (len(masses), *basis.shape)), log_priors, chosen, masses)
        return loss - 2 * masses @ chosen @ offset - self._cox_constant()

    def _cox_constant(self):
        """The least loss that any predictors reach, if that is negative: the dying alone at risk, and all alike."""
        return 2 * min(sum(mass * math.log(c[s > 0] @ self.w[s > 0]) for c, s, mass in self._risk_sets()), 0.0)

    def score(self, criterion, loss, p):
        """Return "aic" or "bic", as R defines them."""
        y, w, n = self.y, self.w, self.event.sum() if self.loss == "cox" else self.n
        k = {"cox": p, "multinomial": y.max() * (p + self.intercept)}.get(self.loss, p + self.intercept)
        if self.loss == "poisson":
            loss += 2 * w @ (y - xlogy(y, y) + gammaln(y + 1))
        elif self.loss == "logistic":
            ways = gammaln(w + 1) - gammaln(w * y + 1) - gammaln(w * (1 - y) + 1)
            loss -= 2 * (ways + w * xlogy(y, y) + w * xlogy(1 - y, 1 - y)).sum()
        elif self.loss == "cox":
            loss += self._cox_constant()
        return loss + k * (2 if criterion == "aic" else math.log(n))

    def subsets(self, starts):
        """Return the masks over terms, losses and ranks of the subsets in which every term adds rank."""
        terms = [range(*ends) for ends in itertools.pairwise(starts)]
        masks = range(1 << len(terms))
        fits = [self.fit([j for t, term in enumerate(terms) if mask >> t & 1 for j in term]) for mask in masks]
        bits = [1 << t for t in range(len(terms))]
        masks = [mask for mask in masks if all(fits[mask ^ bit][1] < fits[mask][1] for bit in bits if mask & bit)]
        return np.array(masks), *map(np.array, zip(*(fits[mask] for mask in masks), strict=True))
