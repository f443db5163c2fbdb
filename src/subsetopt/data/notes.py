"""What the user should know about the data."""

from subsetopt.core.errors import warn


class Notes(list[str]):
    """Sentences for the summary. Those that may change the user's mind are also warnings."""

    def caution(self, sentence: str) -> None:
        self.append(sentence)
        warn(sentence)
