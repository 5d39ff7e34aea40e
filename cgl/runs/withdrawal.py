"""Withdrawing ads that are known to be wrong, when a job has no new table to switch to."""

import time

from cgl.runs.ad_index import AdIndex
from cgl.runs.output_directory import OutputDirectory
from cgl.runs.product_states import ProductStates


def withdraw_wrong_ads(
    output: OutputDirectory, index: AdIndex, states: ProductStates, keep_unlisted: bool
) -> None:
    """Rewrite the tables without their wrong ads, if they have any.

    Args:
        output: The locked output directory.
        index: Its index, with an empty next table.
        states: The latest product states.
        keep_unlisted: Keep the ads of products that have left the source or have an invalid row.
    """
    index.keep_unrefuted_ads(states, time.time(), keep_unlisted)
    if index.count_changes().removed:
        output.switch_tables(output.read_columns(), index.read_next_rows())
