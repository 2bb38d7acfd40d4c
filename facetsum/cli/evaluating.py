"""Commands that measure summaries and counts."""

import click

from facetsum import load
from facetsum.cli import options
from facetsum.cli.display import show_progress
from facetsum.cli.printing import print_json
from facetsum.config.summaries import METHODS
from facetsum.errors import InputError
from facetsum.evaluation import NLI_MODEL


@click.command()
@click.argument("references")
@click.option("--workspace", "-w", metavar="DIR|URL", help="Score this workspace's summaries.")
@click.option("--outputs", multiple=True, metavar="FILE", help="Score other systems' summaries. Repeat for more.")
@click.option("--reviews", multiple=True, metavar="FILE", help="The reviews, if neither file nor workspace has them.")
@click.option("--method", type=click.Choice(METHODS))
@click.option("--supported", is_flag=True, help="Also measure support, with an NLI model. This takes minutes.")
@click.option("--nli-model", default=NLI_MODEL, show_default=True)
@options.format_option
def evaluate(
    references: str,
    workspace: str | None,
    outputs: tuple[str, ...],
    reviews: tuple[str, ...],
    method: str | None,
    supported: bool,
    nli_model: str,
    output_format: str,
) -> None:
    """Stage: score summaries against reference summaries, or counts against labelled pairs.

    Summaries get ROUGE, lift, stutter and quotation. If REFERENCES has the fields review, statement and label, the
    matcher of `facetsum match` gets precision, recall, F1 and count error, and needs no workspace.
    """
    from facetsum.evaluation.counts import contains_labelled_pairs, evaluate_counts
    from facetsum.evaluation.formatting import format_metrics_table, format_results

    if contains_labelled_pairs(references):
        given = {"--outputs": outputs, "--reviews": reviews, "--method": method, "--supported": supported}
        if names := [name for name, value in given.items() if value]:
            raise InputError(f"{names[0]} applies to summaries, but {references} holds labelled pairs.")
        scores = evaluate_counts(references)
        if output_format == "jsonl":
            print_json([{"system": "facetsum"} | scores])
        else:
            click.echo(format_metrics_table({"facetsum": scores}, "counts"))
        return
    if not (workspace or outputs):
        raise InputError("Name what to evaluate, with --workspace or --outputs.")
    if method and not workspace:
        raise InputError("--method applies to the summaries of --workspace, which is not given.")
    if nli_model != NLI_MODEL and not supported:
        raise InputError("--nli-model selects the model of --supported, which is not given.")
    from facetsum.evaluation.workspace import evaluate_systems

    snapshot = load(workspace).snapshot if workspace else None
    results = evaluate_systems(references, snapshot, outputs, reviews, method, nli_model if supported else None)
    if output_format == "jsonl":
        print_json(
            {"system": name, "summaries": row} | figures
            for name, rows in results.items()
            for row, figures in rows.items()
        )
    else:
        click.echo(format_results(results))


@click.command("experiments")
@click.argument("references")
@options.workspace_option
@click.option("--outputs", multiple=True, metavar="FILE", help="Other systems' summaries, to score beside ours.")
@click.option(
    "--auto-seeds", metavar="DIR", help="Automatic seed words: ASPECT.txt files with lines of weight and word."
)
@click.option(
    "--domain", "domains", multiple=True, nargs=2, metavar="ASPECTS FILE", help="A domain and its references."
)
@click.option("--domain-reviews", multiple=True, metavar="FILE", help="More reviews for the domains to train on.")
@options.settings_option
def run_experiments(
    references: str,
    workspace: str,
    outputs: tuple[str, ...],
    auto_seeds: str | None,
    domains: tuple[tuple[str, str], ...],
    domain_reviews: tuple[str, ...],
    settings: dict[str, str],
) -> None:
    """Run the paper's baselines and ablations beside a trained workspace, and print the tables.

    REFERENCES holds entities with their reviews and summaries, as SPACE does. --set changes the budget.
    """
    store = load(workspace).workspace
    from facetsum.flows.experiments import experiments as flow
    from facetsum.flows.server import connect_to_prefect
    from facetsum.tasks.experiments import TABLES_FILE

    with show_progress(), connect_to_prefect():
        artifact_id = flow(
            workspace=store.url,
            references=references,
            outputs=list(outputs),
            auto_seeds=auto_seeds,
            domains=dict(domains),
            domain_reviews=list(domain_reviews),
            budget=settings,
        )
    with store.open_file(f"{artifact_id}/{TABLES_FILE}") as file:
        click.echo(file.read())


COMMANDS = [evaluate, run_experiments]
