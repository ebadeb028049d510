"""From labels or a survey to a folder of syntax tables, with their page."""

from collections.abc import Iterable
from pathlib import Path

from dunnock.arguments import as_list
from dunnock.errors import UsageError
from dunnock.files import PathLike, check_writable
from dunnock.labels.examples import Data
from dunnock.labels.sheets.csv_out import write_csv
from dunnock.model.joining import SONG_GAP_S
from dunnock.song.syntax import TABLES, Syntax
from dunnock.survey.folder import Survey
from dunnock.survey.transcript import read_transcript
from dunnock.view.syntax.page import DIAGRAMS, write_syntax_page

PAGE = "syntax.html"


def syntax(
    data: Data | Survey,
    output: PathLike | None = None,
    *,
    gap_s: float = SONG_GAP_S,
    by: str | Iterable[str] = (),
    min_syllables: int = 1,
    label_column: str | None = None,
    overwrite: bool = False,
) -> Syntax:
    """Count the bouts, transitions and repeats in typed syllables, and score how stereotyped their order is.

    Args:
        data: Timed labels as `train` takes them, or surveys, which are read after their review. No sound is needed.
        output: A folder for the tables as CSV, the page and the diagrams as SVG. Without it nothing is written.
        gap_s: A longer pause ends a bout; 1 s by default.
        by: Count separately for each "bird", "day" or value of another column; or for several of these.
        min_syllables: Leave out shorter bouts; 2 leaves out lone calls.
        label_column: The column or tier that holds the labels, if it is unclear.
        overwrite: Replace an earlier result.

    Returns:
        The DataFrames `summary`, `bouts`, `transitions`, `types` and `repeats`, as attributes.

    Example:
        >>> found = dunnock.syntax("transcript/", gap_s=0.2, by="day")
        >>> found.summary[["day", "entropy_bits"]]
    """
    if min_syllables < 1:
        raise UsageError(f"expected min_syllables to be 1 or more, got {min_syllables}")
    if output is not None:
        for name in (PAGE, *(f"{table}.csv" for table in TABLES)):
            check_writable(Path(output, name), overwrite=overwrite)
        for diagram in Path(output).glob(DIAGRAMS):
            check_writable(diagram, overwrite=overwrite)
    by = list(dict.fromkeys(as_list(by))) if by else []
    syllables = read_transcript(data, by=by, label_column=label_column)
    found = Syntax(syllables, gap_s=gap_s, by=by, min_syllables=min_syllables)
    if output is not None:
        for table in TABLES:
            write_csv(getattr(found, table), Path(output, f"{table}.csv"))
        write_syntax_page(found, Path(output, PAGE))
    return found
