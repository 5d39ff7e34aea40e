"""Turning the page's requests into changes of the overrides file."""

from typing import Annotated, Any, Literal

from pydantic import Field

from cgl.config.base import Spec
from cgl.errors import CglError, UsageError
from cgl.report.products import ReviewedProduct
from cgl.report.review import Review
from cgl.runs.overrides import (
    MAX_TEXT_LENGTH,
    Correction,
    Decision,
    Pick,
    ProductDecisions,
    Rejection,
    SizeName,
    build_pick_key,
    edit_overrides,
)
from cgl.runs.overrides_copy import find_correction_error, list_editable_texts
from cgl.runs.overrides_layout import build_signatures
from cgl.runs.overrides_resolver import UNCORRECTED

ProductKey = Annotated[int, Field(ge=-(2**63), lt=2**63)]
Changes = dict[str, Decision | None]
"""The new decision for each key, or None to delete it."""


class ConflictError(CglError):
    """The request is based on a state that another tab or a job has changed."""


class _RejectRequest(Spec):
    action: Literal["reject", "restore"]
    size: SizeName | None = None


class _PickRequest(Spec):
    action: Literal["pick"]
    candidate: str


class _UnpickRequest(Spec):
    action: Literal["unpick"]
    size: SizeName


class _CorrectRequest(Spec):
    action: Literal["correct"]
    texts: dict[str, Annotated[str, Field(max_length=MAX_TEXT_LENGTH)]]


class _DismissRequest(Spec):
    action: Literal["dismiss"]


class _UndoRequest(Spec):
    """It applies only if the decisions are still `expected`."""

    action: Literal["undo"] = "undo"
    changes: Changes
    expected: Changes


class DecisionRequest(Spec):
    product: ProductKey
    change: Annotated[
        _RejectRequest
        | _PickRequest
        | _UnpickRequest
        | _CorrectRequest
        | _DismissRequest
        | _UndoRequest,
        Field(discriminator="action"),
    ]


def save_decision(review: Review, product_index: int, request: DecisionRequest) -> dict[str, Any]:
    """Apply `request` on top of the stored file, and return the change that undoes it."""
    product, change = review.read_product(product_index), request.change
    changes = _plan_changes(review, product, request)
    expected = change.expected if isinstance(change, _UndoRequest) else {}
    with edit_overrides(review.overrides_file) as overrides:
        decisions = overrides.get(product.image_id, {})
        if any(decisions.get(key) != decision for key, decision in expected.items()):
            raise ConflictError("this decision has since been changed in another tab")
        overrides[product.image_id] = _merge_changes(decisions, changes)
    review.invalidate_overrides()
    undo = _UndoRequest(changes={key: decisions.get(key) for key in changes}, expected=changes)
    return undo.model_dump(mode="json")


def _merge_changes(decisions: ProductDecisions, changes: Changes) -> ProductDecisions:
    return {key: decision for key, decision in {**decisions, **changes}.items() if decision}


def _plan_changes(review: Review, product: ReviewedProduct, request: DecisionRequest) -> Changes:
    image_id, photo = product.image_id, product.get_photo_hash()
    match request.change:
        case _RejectRequest(action=action, size=size):
            rejection = Rejection(id=image_id, photo=photo, size=size)
            return {rejection.key: rejection if action == "reject" else None}
        case _PickRequest(candidate=candidate_key):
            if not (found := product.find_candidate(candidate_key)):
                raise ConflictError("this candidate has been replaced; choose again")
            [layout] = build_signatures(found[1])
            pick = Pick(id=image_id, photo=photo, size=found[0], layout=layout)
            return {pick.key: pick, Rejection(id=image_id, size=pick.size).key: None}
        case _UnpickRequest(size=size):
            return {build_pick_key(size): None}
        case _CorrectRequest(texts=texts):
            return _plan_corrections(review, product, texts)
        case _DismissRequest():
            return {
                key: None
                if key in product.resolved.lapsed_keys
                else product.decisions[key].model_copy(update={"photo": photo})
                for key in product.resolved.flags
            }
        case _UndoRequest(changes=changes):
            if any(d and (d.id, d.key) != (image_id, key) for key, d in changes.items()):
                raise UsageError("change.changes has a decision of another product or key")
            return changes


def _plan_corrections(review: Review, product: ReviewedProduct, texts: dict[str, str]) -> Changes:
    """Raise UsageError unless every text is allowed, and fits in every size."""
    brief, product_fields = review.products.brief, product.feed_row.product_fields
    fields = product_fields.fields if product_fields else {}
    editable_texts, changes = list_editable_texts(brief, fields), Changes()
    for key, text in texts.items():
        if not (product_fields and (editable := editable_texts.get(key))):
            raise UsageError(f"{key!r} is not an editable text of this product")
        correction = Correction(
            id=product.image_id,
            photo=product.get_photo_hash(),
            field=editable.field,
            original=editable.original,
            text=text.strip(),
        )
        changes[key] = None if correction.text == editable.original else correction
        if changes[key] and (error := find_correction_error(correction, brief, fields)):
            raise UsageError(error)
    trial = review.products.read_product(product.index, _merge_changes(product.decisions, changes))
    for ad in trial.resolved.ads.values():
        if ad.exclusion == UNCORRECTED:
            raise UsageError(ad.error_message)
    return changes
