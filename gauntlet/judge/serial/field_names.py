"""The name of a compared field. It keeps the parts that it was made from, so that no code takes its text apart."""

from gauntlet.judge.verdicts import AnswerPart


class FieldName(str):
    """It is equal to its text, which is how results and an assertion's `ordered` name the field."""

    # A step's id, a racer such as `pay[0]`, or table:NAME.
    step: str
    part: AnswerPart
    path: str
    # For a length: the field that it measures.
    measured: "FieldName | None" = None
    # Whether the field only says that two generated values are equal.
    is_a_link = False

    def inner(self, key: str) -> "FieldName":
        return field_name(f"{self}.{key}", self.step, self.part, f"{self.path}.{key}" if self.path else key)

    def length(self) -> "FieldName":
        """Where the orders are a sample, a list or a text may differ between them while its length does not."""
        name = field_name(f"{self} length", self.step, self.part, f"{self.path} length" if self.path else "length")
        name.measured = self
        return name

    def beside(self, other: str) -> "FieldName":
        path = " ".join(filter(None, [self.path, "beside", other]))
        name = field_name(f"{self} beside {other}", self.step, self.part, path)
        name.is_a_link = True
        return name

    @property
    def whole(self) -> "FieldName":
        """For a length, the field that it measures. For any other, the field itself."""
        return self.measured or self

    def under(self, step: str) -> str:
        """Gives the name of the same field in the answer to a step after the race."""
        return f"{step}.{self.path}" if self.path else step


def field_name(text: str, step: str, part: AnswerPart = "body", path: str = "") -> FieldName:
    name = FieldName(text)
    name.step, name.part, name.path = step, part, path
    return name


def status_of(step: str) -> FieldName:
    return field_name(f"{step} status", step, "status")
