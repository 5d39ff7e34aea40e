"""A feed, its photos and a brief, for the `publish` benchmarks."""

from collections.abc import Container, Sequence

from PIL import Image

from benchmarks.briefs import write_basic_brief
from benchmarks.context import BenchmarkContext
from benchmarks.timing import ProcessUsage, measure_cgl


class Shop:
    """A feed of `product_count` products that share the catalog's photos.

    Args:
        context: Supplies the photos, the model and the scratch directory.
        name: The subdirectory of the scratch directory.
        product_count: The number of rows that `write_feed` writes.
        sizes: The ad sizes to publish.
    """

    def __init__(
        self, context: BenchmarkContext, name: str, product_count: int, sizes: Sequence[str]
    ) -> None:
        self.directory, self.product_count = context.scratch_directory / name, product_count
        self.feed = self.directory / "feed.csv"
        self.brief = write_basic_brief(self.directory)
        self._options = ["--brief", str(self.brief), "--model", context.model]
        self._options += [argument for size in sizes for argument in ("--size", size)]
        photos = context.list_photos("catalog")[:product_count]
        for index, path in enumerate(photos):
            Image.open(path).convert("RGB").save(self.directory / f"{index}.jpg", quality=90)
        self._photo_count = len(photos)
        self.write_feed()

    def write_feed(self, repriced_indices: Container[int] = ()) -> None:
        with self.feed.open("w") as file:
            file.write("id,title,image_link,price\n")
            for index in range(self.product_count):
                price = 10 + index % 990 + (index in repriced_indices)
                file.write(f"{index},Item {index},{index % self._photo_count}.jpg,{price}.99 USD\n")

    def build_arguments(self, output_name: str, *options: str) -> list[str]:
        """Return cgl's arguments to publish to `output_name`, with the run in `output_name`-run."""
        paths = (self.feed, self.directory / f"{output_name}-run", self.directory / output_name)
        return ["publish", *map(str, paths), *self._options, *options]

    def measure_publish(self, output_name: str, *options: str) -> ProcessUsage:
        return measure_cgl(*self.build_arguments(output_name, *options))
