"""`harness cache`"""

from collections import Counter

import click

lazy from harness.core.cache import clear_cache, get_cache_directory, get_size_limit, list_cache_files


def format_mebibytes(size: int) -> str:
    return f"{size / 2**20:,.1f} MiB"


@click.command("cache", short_help="Show the cache's size, or clear it.")
@click.argument("action", type=click.Choice(["size", "clear"]), default="size")
def manage_cache(action: str) -> None:
    """Show the size of the cache of compiles and of the simulator's engine, or clear it.

    HARNESS_CACHE_DIR names its directory, and HARNESS_CACHE_SIZE caps it, as in 500M or 20G.
    """
    if action == "clear":
        click.echo(f"Freed {format_mebibytes(clear_cache())} in {get_cache_directory()}")
        return
    sizes: Counter[str] = Counter()
    counts: Counter[str] = Counter()
    for file in list_cache_files():
        sizes[file.namespace] += file.size
        counts[file.namespace] += file.is_entry
    usage = (
        f"{get_cache_directory()}: {format_mebibytes(sizes.total())} of at most {format_mebibytes(get_size_limit())}"
    )
    click.echo(usage)
    for namespace, size in sizes.most_common():
        entries = "entry" if counts[namespace] == 1 else "entries"
        click.echo(f"  {namespace:<12}{format_mebibytes(size):>14}{counts[namespace]:>9,} {entries}")
