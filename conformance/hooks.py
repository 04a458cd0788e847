"""What schemathesis must know of this service: what to aim at, what to spare, and which failures are expected."""

import os
import re

import schemathesis
from schemathesis.core.failures import AcceptedNegativeData
from schemathesis.openapi.checks import RejectedPositiveData

# A key is `oml_TENANT_ID_SECRET`.
KEYS_IN_USE = {os.environ[role].split("_")[2] for role in ("ADMIN", "WRITER", "DREAMER")}
# The operations whose path names a memory, or its file, and that leave the memory in place.
ON_A_MEMORY = {"get_memory", "passages", "download", "extract", "exposure", "dispute", "relate"}

# The details of 422s to requests that fit the schema, since a schema cannot state the rule.
UNSTATABLE = [
    r"`cursor`(:| must be) .*`next`",  # A cursor is opaque.
    r"`from` is at most `to`",  # It depends on the journal's size.
    r"there is no cell|is not a kind|passages, counted from 0",  # It depends on what exists.
    r"Send (an export|this erasure) without `Oml-Subject`",  # The document gives every route that header.
    r"Give (exactly|at most) one of|An edge joins two different",  # Rules between fields.
    r"Give either|goes with `key`|Give `text` with `merge`|pinned to another subject",
    r"`tier` can only be `working`|`state` must be one of|never recalled",  # These share a type with the field.
    r"number too large to fit|floating point `[\d.]+e\+\d+`",  # No integer has more than 64 bits.
    r"floating point `-?\d+\.0`, expected [iu]",  # To JSON Schema, 1.0 is an integer.
]


@schemathesis.hook
def before_call(context, case, kwargs):
    path, name = case.path_parameters or {}, case.operation.definition.raw["operationId"]
    # The run's own keys, tenant and memory must outlive it, so others stand in for them.
    if case.path.startswith("/v1/keys/") and path.get("id") in KEYS_IN_USE:
        path["id"] = os.environ["SPARE_KEY"]
    if case.path.startswith("/v1/tenants/") and str(path.get("name")).lower() == "demo":
        path["name"] = "spare"
    if name in ("erase", "demote", "move_memory") and path.get("id") == os.environ["MEMORY"]:
        path["id"] = "0" * 32
    # Random names find nothing, so valid requests get things that exist.
    if case.meta and case.meta.generation.mode.is_positive:
        if name in ON_A_MEMORY:
            path.update(
                {part: os.environ[real] for part, real in [("id", "MEMORY"), ("digest", "FILE")] if part in path}
            )
        for fields in (case.query, case.body):
            if isinstance(fields, dict) and fields.get("workarea") and name != "erase_all":
                fields["workarea"] = "main"


@schemathesis.hook
def filter_failure(context, failure, case, response):
    """Keeps every failure but the expected ones."""
    if isinstance(failure, RejectedPositiveData) and response.status_code == 422:
        return not any(re.search(rule, response.json()["detail"]) for rule in UNSTATABLE)
    if isinstance(failure, AcceptedNegativeData) and case.path in ("/v1/memories/batch", "/v1/reviews/verdicts"):
        # A batch answers 200, and refuses a bad item in that item's place.
        return not any("error" in result for result in response.json()["results"])
    if isinstance(failure, AcceptedNegativeData):
        # A 413 is a refusal too.
        if response.status_code == 413:
            return False
        # OpenAPI has no unsigned 64 bits, so the document gives these fields the signed ones' maximum.
        return not re.search(r"(deadline_ms|_ttl|seconds)(: Value greater than maximum| \(was \d+, became \d{19}\))", failure.message)
    return True
