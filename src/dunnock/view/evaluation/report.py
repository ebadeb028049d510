"""An evaluation as one self-contained page."""

from dunnock.evaluation.result import POOLED, Evaluation
from dunnock.files import PathLike
from dunnock.view.card import embedded_cards
from dunnock.view.evaluation.figures import plots, separate_figures
from dunnock.view.evaluation.rows import clean_trials, confusion_matrices, recipe_name, worst_classes
from dunnock.view.evaluation.tables import commonest_mistakes, text_tables
from dunnock.view.html import write_page
from dunnock.view.style import figure_uri

MOST_CARDS = 24
MOST_CONFUSED = 20  # The matrix then fits a sheet of paper.


def write_evaluation_report(result: Evaluation, path: PathLike) -> None:
    """Write the tables, the figures, and each recipe's surest mistakes as spectrograms that play."""
    wrong = clean_trials(result.mistakes)
    if result.is_of_models:
        # A class that the model lacks is in the tables, and its sound would explain nothing.
        known = result.events.loc[result.events["model_classes"] != "", ["model", "label"]]
        wrong = wrong.merge(known.rename(columns={"label": "guess"}))
    is_miss = wrong["label"] == wrong["guess"]
    by_recipe = wrong.groupby(["recipe", is_miss], sort=False)
    mistakes = []
    for (recipe, are_misses), rows in by_recipe:
        worst = rows.head(max(8 if result.is_of_models else 4, MOST_CARDS // by_recipe.ngroups))
        cards = embedded_cards(worst, channel=result.channel)
        mistakes.append((recipe, are_misses, len(rows), list(zip(cards, worst.to_dict("records"), strict=True))))
    scores, models = clean_trials(result.scores), result.events
    commonest = [commonest_mistakes(*matrix) for matrix in confusion_matrices(result)]
    write_page(
        path,
        "evaluation.html",
        title="Evaluation",
        design=result.notes[0],
        notes=result.notes[1:],
        headlines=scores[scores["scope"] == POOLED].to_dict("records"),
        models=models[models["scope"] == models["scope"].iloc[-1]].to_dict("records") if result.is_of_models else [],
        end_to_end=clean_trials(result.summary).dropna(subset="event_f1").to_dict("records"),
        text_tables=[*text_tables(result), *filter(None, commonest)],
        confusions=[
            (recipe, level, len(counts), worst_classes(counts, MOST_CONFUSED))
            for recipe, level, counts in confusion_matrices(result)
        ],
        charts=[(plot, list(map(figure_uri, separate_figures(plot)))) for plot in plots(result, MOST_CONFUSED)],
        mistakes=mistakes,
        whole_recordings=result.events.empty,
        recipe_name=recipe_name,
        problems=result.problems,
    )
