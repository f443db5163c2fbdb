"""A small table with a target of each kind. All depend on dose and ward, but not on age."""

import numpy as np
import pandas as pd


def patients(rows=240, seed=1):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({"dose": rng.normal(size=rows), "age": rng.uniform(20, 80, rows)})
    frame["ward"], frame["years"] = np.resize(["a", "b", "c"], rows), rng.uniform(0.5, 4, rows)
    risk = (1.2 * frame.dose + 2 * (frame.ward == "b") - 0.7).to_numpy()
    scores = np.outer(risk, [0, 1, -1]) + rng.gumbel(size=(rows, 3))
    return frame.assign(
        ill=np.where(scores[:, 1] > scores[:, 0], "yes", "no"),
        grade=np.array(["fair", "bad", "good"])[scores.argmax(axis=1)],
        visits=rng.poisson(frame.years * np.exp(risk / 2)),
        days=np.ceil(100 * rng.exponential(np.exp(-risk))),
        died=(rng.random(rows) < 0.7).astype(int),
    )


FORMULAS = {
    "logistic": "ill ~ dose + age + ward",
    "multinomial": "grade ~ dose + age + ward",
    "poisson": "visits ~ dose + age + ward + offset(log(years))",
    "cox": "Surv(days, died) ~ dose + age + ward",
}
