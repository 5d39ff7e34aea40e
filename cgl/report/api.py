"""The routes of the review server. None of them takes a file name."""

import json
from collections.abc import Callable, Iterable
from typing import Any, Literal, NamedTuple

from pydantic import Field

from cgl.config.base import Spec
from cgl.report.decisions import ConflictError, DecisionRequest, ProductKey, save_decision
from cgl.report.failures import iterate_csv_chunks
from cgl.report.review import Query
from cgl.report.session import RunVersion

Parameters = dict[str, Any]


class Response(NamedTuple):
    """`body` is streamed unless it is bytes. An immutable response may be cached by its URL."""

    content_type: str
    body: bytes | Iterable[bytes]
    is_immutable: bool = False


class _ProductParameters(Spec):
    product: ProductKey


class _ImageParameters(_ProductParameters):
    candidate: str = Field(max_length=64)
    view: Literal["ad", "saliency"] = "ad"


def build_json_response(value: object) -> Response:
    return Response("application/json", json.dumps(value, allow_nan=False).encode())


def post_decision(version: RunVersion, body: Parameters) -> Response:
    request = DecisionRequest.validate_config(body)
    review, index = version.find_product(request.product)
    undo = save_decision(review, index, request)
    product = review.products.describe_product(review.read_product(index))
    return build_json_response({"product": product, "undo": undo})


def _get_run(version: RunVersion, _: Parameters) -> Response:
    return build_json_response(version.describe_run())


def _get_progress(version: RunVersion, _: Parameters) -> Response:
    return build_json_response({"isComplete": version.is_complete, "fraction": version.progress})


def _get_facets(version: RunVersion, _: Parameters) -> Response:
    return build_json_response(version.wait_for_review().describe_facets())


def _get_coverage(version: RunVersion, parameters: Parameters) -> Response:
    query = Query.validate_config(parameters)
    return build_json_response(version.wait_for_review().describe_coverage(query))


def _get_products(version: RunVersion, parameters: Parameters) -> Response:
    return build_json_response(version.list_products(Query.validate_config(parameters)))


def _get_values(version: RunVersion, parameters: Parameters) -> Response:
    column = Query.validate_config(parameters).column
    return build_json_response(version.wait_for_review().products.feed_text.list_values(column))


def _get_failures(version: RunVersion, parameters: Parameters) -> Response:
    query = Query.validate_config(parameters)
    return build_json_response(version.wait_for_review().list_failures(query))


def _get_failures_csv(version: RunVersion, _: Parameters) -> Response:
    review = version.wait_for_review()
    chunks = iterate_csv_chunks(review.index, review.products.feed_text)
    return Response("text/csv; charset=utf-8", chunks)


def _get_product(version: RunVersion, parameters: Parameters) -> Response:
    review, index = version.find_product(_ProductParameters.validate_config(parameters).product)
    return build_json_response(review.products.describe_product(review.read_product(index)))


def _get_image(version: RunVersion, parameters: Parameters) -> Response:
    request = _ImageParameters.validate_config(parameters)
    review, index = version.find_product(request.product)
    if not (found := review.read_product(index).find_candidate(request.candidate)):
        raise ConflictError("this candidate has been replaced; reload the page")
    images = review.images
    encode = images.encode_ads if request.view == "ad" else images.encode_saliency_maps
    return Response("image/jpeg", encode(found[1])[0], is_immutable=True)


GET_ROUTES: dict[str, Callable[[RunVersion, Parameters], Response]] = {
    "/api/run": _get_run,
    "/api/progress": _get_progress,
    "/api/facets": _get_facets,
    "/api/coverage": _get_coverage,
    "/api/products": _get_products,
    "/api/values": _get_values,
    "/api/failures": _get_failures,
    "/api/failures.csv": _get_failures_csv,
    "/api/product": _get_product,
    "/api/image": _get_image,
}
POST_ROUTES = {"/api/decision": post_decision}
