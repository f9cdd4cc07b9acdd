"""What a user can say about a file that the file cannot say itself."""

from typing import Annotated, Literal

from pkutils.data.schema import ONE_OR_MORE, Positive, Schema

Cell = float | str


class ReadOptions(Schema):
    """The reading options. The manual's page on data files describes each."""

    columns: dict[str, str | None] = {}
    covariates: Annotated[tuple[str, ...], ONE_OR_MORE] | None = None
    missing: Annotated[tuple[Cell, ...], ONE_OR_MORE] = ()
    where: dict[str, Annotated[tuple[Cell, ...], ONE_OR_MORE]] = {}
    endpoint: Cell | None = None
    log_dv: bool = False
    lloq: Positive | None = None
    dayfirst: bool | None = None
    decimal: Literal[".", ","] | None = None
    sheet: str | None = None
    levels: str | None = None
