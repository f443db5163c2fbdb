"""What other tools call our options and their values."""

_OURS = {
    "method": {
        'method="stepwise", which selects forwards and then also deletes': "forward forwards both step sfs sffs",
        'method="backward"': "backwards rfe sbs elimination",
        'method="exact"': "exhaustive best bestsubset allsubsets branchandbound leaps",
        'method="tabu", which also swaps terms': "seqrep swap",
    },
    "criterion": {
        'criterion="mse", which maximises adjusted R²': "adjr2 adjustedr2 r2adj adjrsq rsquaredadj",
        "size=, since at one size the least loss has the greatest R²": "r2 rsq rsquared rss sse",
        'criterion="bic"': "sbc sic schwarz",
        'criterion="cp"': "mallows mallowscp",
    },
    "option": {
        "max_size=": "nvmax maxfeatures",
        "size=": "kfeatures nfeaturestoselect supportsize",
        "include=": "forcein",
        "exclude=": "forceout",
        "method=": "direction",
        "criterion=": "scoring",
        "weights=": "sampleweight",
    },
}


def our_word(option: str, word: object) -> str:
    """Return a sentence that gives our spelling of another tool's word, or nothing."""
    key = "".join(filter(str.isalnum, str(word).casefold()))
    return next((f" Use {ours}." for ours, theirs in _OURS.get(option, {}).items() if key in theirs.split()), "")
