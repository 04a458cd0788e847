"""What is sent, as typed dictionaries, and what is answered, as frozen dataclasses."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date, datetime
from typing import Any, Generic, Literal, NotRequired, TypedDict, TypeVar

T = TypeVar("T")

Time = datetime | date | str
"""A datetime with a time zone, a date (00:00 UTC), or RFC 3339."""
State = Literal["held", "promoted", "superseded", "demoted", "rejected", "expired", "erased"]
Tier = Literal["working", "episodic", "semantic", "procedural", "profile", "relational", "graph", "temporal"]
Relation = Literal["relates_to", "continues", "derived_from", "mirrors", "supports", "contradicts", "causes", "part_of"]
Mode = Literal["hybrid", "lexical", "semantic"]


class Cited(TypedDict):
    """A file that a claim cites."""

    digest: str
    name: str


class RuleFields(TypedDict, total=False):
    """What a claim may say besides its text and kind."""

    workarea: str | None
    title: str | None
    subject: str | None
    key: str | None
    tags: Sequence[str]
    metadata: Mapping[str, Any]
    entities: Sequence[str]
    thread: str | None
    tier: Tier | None
    confidence: float | None
    occurred_at: Time | None
    valid_from: Time | None
    valid_until: Time | None
    derives_from: Sequence[str]
    supersedes: str | None
    correlation_id: str | None
    causation_id: str | None
    retention: str | None
    attachments: Sequence[Cited]
    simulation: str | None


class ClaimFields(RuleFields, total=False):
    kind: str | None


class NewMemory(ClaimFields):
    """A claim in a batch."""

    text: str


class Filter(TypedDict, total=False):
    """What every hit must have."""

    subject: str | None
    tags: Sequence[str]
    entity: str | None
    kind: str | None
    tier: Tier | None
    metadata: Mapping[str, Any]
    occurred_after: Time | None
    occurred_before: Time | None


class RecallOptions(TypedDict, total=False):
    workarea: str | None
    limit: int | None
    mode: Mode
    filter: Filter | None
    valid_at: Time | None
    as_of: Time | None
    max_tokens: int | None
    deadline_ms: int | None
    rerank: bool


class Verdict(TypedDict):
    """A decision in a batch. `Serve.verdict` makes one."""

    serve_id: str
    digest: str
    decision: Literal["approve", "reject"]
    reason: NotRequired[str | None]


@dataclass(frozen=True)
class Page(Generic[T]):
    items: list[T]
    next: str | None
    """The `cursor` of the next page, or None on the last."""


@dataclass(frozen=True, kw_only=True)
class Standing:
    """A memory's state after an act."""

    id: str
    state: State


@dataclass(frozen=True, kw_only=True)
class Written(Standing):
    seq: int
    duplicate: bool
    """Whether an equal memory existed already, so that nothing was written."""


@dataclass(frozen=True, kw_only=True)
class Attachment:
    digest: str
    name: str
    size: int
    media_type: str
    reviewed: str


@dataclass(frozen=True, kw_only=True)
class Link:
    """A ratified edge."""

    relation: Relation
    target: str


@dataclass(frozen=True, kw_only=True)
class Step:
    """One journal entry about a memory."""

    seq: int
    at: datetime
    event: str
    by: str | None = None
    reason: str | None = None


@dataclass(frozen=True, kw_only=True)
class Memory:
    id: str
    state: State
    workarea: str
    author: str
    created_at: datetime
    kind: str
    text: str = ""
    title: str | None = None
    subject: str | None = None
    key: str | None = None
    tags: list[str] = field(default_factory=list)
    metadata: dict[str, Any] = field(default_factory=dict)
    entities: list[str] = field(default_factory=list)
    thread: str | None = None
    attachments: list[Attachment] = field(default_factory=list)
    kind_of: list[str] = field(default_factory=list)
    tier: Tier | None = None
    confidence: float | None = None
    occurred_at: datetime | None = None
    valid_from: datetime | None = None
    valid_until: datetime | None = None
    retention: str | None = None
    correlation_id: str | None = None
    causation_id: str | None = None
    derives_from: list[str] = field(default_factory=list)
    supersedes: str | None = None
    superseded_by: str | None = None
    simulation: str | None = None
    edges: list[Link] = field(default_factory=list)
    self_signed: bool = False
    disputed: bool = False
    truncated: bool = False
    history: list[Step] = field(default_factory=list)


@dataclass(frozen=True, kw_only=True)
class Passage:
    """The part that matched. `start` and `end` count bytes of UTF-8."""

    number: int
    start: int
    end: int
    headings: list[str] = field(default_factory=list)
    attachment: str | None = None
    text: str | None = None


@dataclass(frozen=True, kw_only=True)
class Hit(Memory):
    score: float
    """It orders the hits of one answer, and means nothing across answers."""
    passage: Passage | None = None
    conflicts: list[str] = field(default_factory=list)


@dataclass(frozen=True, kw_only=True)
class Recalled:
    steering: list[Memory]
    hits: list[Hit]
    own_held: int
    """How many of the caller's claims await review, and so cannot be recalled yet."""
    degraded: bool
    omitted: int


@dataclass(frozen=True, kw_only=True)
class Finding:
    """What the scan found, and where."""

    class_: str
    rule: str
    field: str
    at: int


@dataclass(frozen=True, kw_only=True)
class Uploaded:
    """A file that its uploader may cite for 24 hours. If a finding is a credential, it was not stored."""

    digest: str
    size: int
    reviewed: str
    findings: list[Finding]

    def cite(self, name: str) -> Cited:
        """The file under a name, for a claim's `attachments`."""
        return {"digest": self.digest, "name": name}


@dataclass(frozen=True, kw_only=True)
class Extract:
    """The start of a file's text."""

    digest: str
    text: str
    truncated: bool


@dataclass(frozen=True, kw_only=True)
class Similar(Memory):
    likeness: Literal["contradiction", "duplicate"] | None = None


@dataclass(frozen=True, kw_only=True)
class Serve:
    """A held memory, leased to a reviewer until `expires_at`."""

    serve_id: str
    digest: str
    expires_at: datetime
    memory: Memory
    findings: list[Finding]
    extracts: list[Extract]
    replaces: Memory | None = None
    lineage: list[Memory]
    similar: list[Similar]
    approvals: int
    approvals_needed: int

    def verdict(self, decision: Literal["approve", "reject"], reason: str | None = None) -> Verdict:
        return {"serve_id": self.serve_id, "digest": self.digest, "decision": decision, "reason": reason}


@dataclass(frozen=True, kw_only=True)
class Proposal:
    """An act that waits for a second identity. Its `kind` decides which of the fields from `memory` on are set."""

    id: str
    state: Literal["pending", "ratified", "declined"]
    kind: str
    proposer: str
    proposed_at: datetime
    reason: str | None = None
    decided_by: str | None = None
    decided_at: datetime | None = None
    memory: str | None = None
    source: str | None = None
    relation: Relation | None = None
    target: str | None = None
    workarea: str | None = None
    to: str | None = None
    name: str | None = None
    parent: str | None = None
    erasure: str | None = None
    of: str | None = None
    cascade: bool | None = None
    workareas: list[str] | None = None
    subject: str | None = None
